#pragma once

#include <optional>
#include <string>

#include "core/gpu/nvml/child/library.hpp"
#include "core/model/health.hpp"

namespace gputally::nvml {

/// Whether a call that gave this code would give it again: the GPU or the library lacks the call.
constexpr bool is_unsupported(Code code) {
  return code == Code::NotSupported || code == Code::FunctionNotFound ||
         code == Code::InvalidArgument || code == Code::ArgumentVersionMismatch;
}

constexpr bool is_refusal(Code code) {
  return code == Code::NoPermission || code == Code::OperatingSystem;
}

/// The source's health when the library cannot start, or a GPU gives no handle.
Health explain(Code code);

/// A value of that type as a number. It is absent if it is negative, absurd, or of no known type.
std::optional<double> to_number(ValueType type, Value value);

/// The calls of one round on one GPU or MIG instance, and what their codes say of it.
class GpuCalls {
 public:
  GpuCalls(const Library& library, Device handle) : library_(library), handle_(handle) {}

  /// Calls the first of `names` that exists, with the handle before `arguments`. A failure that has
  /// no stated cause is tried once more.
  template <typename... Arguments>
  Code call(std::initializer_list<const char*> names, Arguments... arguments) {
    if (lost_) return Code::GpuIsLost;
    Code code = library_.call(names, handle_, arguments...);
    if (code == Code::Unknown || code == Code::Timeout)
      code = library_.call(names, handle_, arguments...);
    note(code);
    return code;
  }

  template <typename... Arguments>
  bool ask(std::initializer_list<const char*> names, Arguments... arguments) {
    return call(names, arguments...) == Code::Success;
  }

  /// The number that a function gives through its last argument, times `factor`.
  template <typename Number, typename... Arguments>
  std::optional<std::int64_t> number(std::initializer_list<const char*> names, std::int64_t factor,
                                     Arguments... arguments) {
    Number value = 0;
    return ask(names, arguments..., &value) ? scaled(value, factor) : std::nullopt;
  }

  std::string text(const char* name);
  /// Absent for a value of all ones, which means "not available".
  static std::optional<std::int64_t> scaled(std::uint64_t value, std::int64_t factor);

  [[nodiscard]] const Library& library() const { return library_; }
  [[nodiscard]] bool answered() const { return answered_; }
  [[nodiscard]] bool lost() const { return lost_; }
  [[nodiscard]] bool needs_reset() const { return needs_reset_; }
  /// The library has lost its driver, and must be started again.
  [[nodiscard]] bool needs_restart() const { return needs_restart_; }

 private:
  void note(Code code);

  const Library& library_;
  Device handle_;
  bool answered_ = false;
  bool lost_ = false;
  bool needs_reset_ = false;
  bool needs_restart_ = false;
};

}  // namespace gputally::nvml
