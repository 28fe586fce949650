#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

namespace gputally {

/// An errno value, as the failure of a Result.
struct Errno {
  int code = 0;

  /// The file, process or device is not there (any more), which is no error for a monitor.
  [[nodiscard]] bool vanished() const {
    return code == ENOENT || code == ESRCH || code == ENODEV || code == ENOTDIR;
  }
  [[nodiscard]] bool denied() const { return code == EACCES || code == EPERM; }
  [[nodiscard]] std::string message() const { return std::generic_category().message(code); }
};

/// A value, or the expected failure that stands in its place.
template <typename T>
class Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Errno error) : error_(error) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  [[nodiscard]] Errno error() const { return error_; }
  /// The value, or an empty one on failure.
  [[nodiscard]] T or_empty() && { return value_ ? std::move(*value_) : T{}; }

 private:
  std::optional<T> value_;
  Errno error_;
};

}  // namespace gputally
