#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/support/clock.hpp"

namespace gputally::nvml {

/// The process that NVML is loaded into. It has no privileges, can gain none, inherits nothing but
/// its channel, and ends with its parent. No call here blocks for longer than it is told to.
class ChildProcess {
 public:
  /// Starts the child with the arguments of `serve_nvml`. Throws std::system_error. CMake picks the
  /// file that defines this.
  static std::unique_ptr<ChildProcess> start(const std::vector<std::string>& arguments);
  /// Destruction kills the child.
  virtual ~ChildProcess() = default;

  [[nodiscard]] virtual std::uint32_t pid() const = 0;
  virtual void send(const std::string& bytes) = 0;
  /// What the child has written, after waiting at most `patience` for it. It is absent once the
  /// child has closed its end.
  virtual std::optional<std::string> receive(Nanos patience) = 0;
  virtual void kill() = 0;
  /// How the child ended, as in "signal 11". It is absent while any of the child is left.
  virtual std::optional<std::string> ending(Nanos patience) = 0;
  /// Whether one of its threads waits inside the kernel, where no signal could end it.
  [[nodiscard]] virtual bool is_stuck_in_kernel() const = 0;
};

}  // namespace gputally::nvml
