#pragma once

#include <memory>
#include <optional>

#include "bpf/coverage_meter.hpp"
#include "bpf/programs.hpp"
#include "core/support/clock.hpp"
#include "core/support/worker.hpp"

namespace gputally::bpf {

/// Keeps the syscall hooks attached: for good, or from a thread for as much of the time as a
/// SyscallBudget allows.
class SyscallHooks {
 public:
  /// Attaches them. `budget` is a share of one CPU's time. Throws std::system_error.
  SyscallHooks(std::shared_ptr<const Programs> programs, std::optional<double> budget);
  SyscallHooks(const SyscallHooks&) = delete;
  SyscallHooks& operator=(const SyscallHooks&) = delete;
  ~SyscallHooks();

  /// Starts the thread, unless it runs. Like the ring's, it must start after privileges are
  /// dropped.
  void keep_budget();

  /// Windows are laid out so that each report has as many.
  void note_poll(Nanos now);
  CoverageMeter::Reading take_coverage();

 private:
  class Switch;
  std::shared_ptr<Switch> switch_;
  bool has_budget_;
  Worker worker_;
};

}  // namespace gputally::bpf
