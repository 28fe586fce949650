#pragma once

#include <charconv>
#include <concepts>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {

/// Builds a long text from many short pieces. Unlike std::string's, its appends are inlined.
class TextBuffer {
 public:
  /// `memory` lends its characters, so that a text which is made again and again allocates none.
  explicit TextBuffer(std::string memory = {}) : out_(std::move(memory)) {}

  template <typename... Texts>
  [[gnu::always_inline]] void put(const Texts&... texts) {
    const std::size_t length = (std::string_view(texts).size() + ...);
    char* next = room_for(length);
    ((next += std::string_view(texts).copy(next, std::string_view::npos)), ...);
    size_ += length;
  }

  template <std::integral Integer>
  void put_integer(Integer number) {
    constexpr std::size_t kLongest = 20;
    char* first = room_for(kLongest);
    size_ += static_cast<std::size_t>(std::to_chars(first, first + kLongest, number).ptr - first);
  }

  void put_real(double number) {
    char* first = room_for(kLongestReal);
    size_ += static_cast<std::size_t>(write_real(first, number) - first);
  }

  void put_blanks(std::size_t count) {
    std::memset(room_for(count), ' ', count);
    size_ += count;
  }

  [[nodiscard]] std::string_view text() const { return {out_.data(), size_}; }
  /// Keeps only so many characters.
  void cut(std::size_t size) { size_ = size; }

  std::string take() && {
    out_.resize(size_);
    return std::move(out_);
  }

 private:
  char* room_for(std::size_t bytes) {
    if (size_ + bytes > out_.size()) [[unlikely]] {
      grow(bytes);
    }
    return &out_[size_];
  }

  /// The string's capacity doubles, and only what is about to be written is touched.
  [[gnu::noinline]] void grow(std::size_t bytes) { out_.resize(size_ + bytes + 4096); }

  std::string out_;
  std::size_t size_ = 0;  ///< How much of `out_` is written.
};

}  // namespace gputally
