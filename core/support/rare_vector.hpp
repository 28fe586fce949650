#pragma once

#include <memory>
#include <span>
#include <vector>

namespace gputally {

/// A vector that takes a third of the room while it is empty, for members that most of thousands of
/// objects never use.
template <typename T>
class RareVector {
 public:
  RareVector() = default;
  RareVector(const RareVector& other) { *this = other; }
  RareVector(RareVector&&) noexcept = default;
  RareVector& operator=(RareVector&&) noexcept = default;
  ~RareVector() = default;

  RareVector& operator=(const RareVector& other) {
    if (this == &other) return *this;
    if (other.items().empty()) {
      clear();
    } else {
      edit() = *other.items_;
    }
    return *this;
  }

  [[nodiscard]] std::span<const T> items() const {
    return items_ ? std::span<const T>(*items_) : std::span<const T>();
  }

  std::vector<T>& edit() {
    if (!items_) items_ = std::make_unique<std::vector<T>>();
    return *items_;
  }

  void clear() {
    if (items_) items_->clear();
  }

 private:
  std::unique_ptr<std::vector<T>> items_;
};

}  // namespace gputally
