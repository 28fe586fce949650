#pragma once

#include <charconv>
#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {

/// Builds a long text from many short pieces. Unlike std::string's, its appends are inlined.
class TextBuffer {
 public:
  /// `memory` lends its characters, so that a text which is made again and again allocates none.
  explicit TextBuffer(std::string memory = {})
      : out_(std::move(memory)), next_(out_.data()), end_(next_ + out_.size()) {}
  TextBuffer(const TextBuffer&) = delete;
  TextBuffer& operator=(const TextBuffer&) = delete;

  /// Each piece is a text, an integer, or a real number, which is written as `append_number` does.
  template <typename... Pieces>
  [[gnu::always_inline]] void put(const Pieces&... pieces) {
    const std::size_t most = (longest(pieces) + ...);
    if (most > static_cast<std::size_t>(end_ - next_)) [[unlikely]] {
      grow(most);
    }
    char* next = next_;
    ((next = write(next, pieces)), ...);
    next_ = next;
  }

  [[nodiscard]] std::string_view text() const { return {out_.data(), next_}; }
  /// Keeps only so many characters.
  void cut(std::size_t size) { next_ = out_.data() + size; }

  std::string take() && {
    out_.resize(text().size());
    return std::move(out_);
  }

 private:
  static constexpr std::size_t kLongestInteger = 20;

  static std::size_t longest(std::string_view text) { return text.size(); }
  static std::size_t longest(std::integral auto /*number*/) { return kLongestInteger; }
  static std::size_t longest(double /*number*/) { return kLongestReal; }

  [[gnu::always_inline]] static char* write(char* first, std::string_view text) {
    return first + text.copy(first, text.size());
  }
  static char* write(char* first, std::integral auto number) {
    return std::to_chars(first, first + kLongestInteger, number).ptr;
  }
  static char* write(char* first, double number) { return write_real(first, number); }

  /// The string's capacity doubles, and only what is about to be written is touched.
  [[gnu::noinline]] void grow(std::size_t bytes) {
    const std::size_t size = text().size();
    out_.resize(size + bytes + 4096);
    cut(size);
    end_ = out_.data() + out_.size();
  }

  std::string out_;
  char* next_;  ///< The end of what is written.
  char* end_;
};

}  // namespace gputally
