#pragma once

#include <chrono>

#include "core/engine/engine.hpp"
#include "plugins/common/options.hpp"

namespace gputally {

/// An engine with this platform's sources, primed, so that its first report has rates.
class Collector {
 public:
  using Clock = std::chrono::steady_clock;

  /// Throws std::invalid_argument if an option does not fit the host.
  Collector(const Options& options, Log log);

  /// A report now, or as soon as there has been time enough for rates to mean something.
  Report poll();

  /// When the next report of a program that keeps its own time is due. Turns that were missed, as
  /// under SIGSTOP, are skipped.
  Clock::time_point next_turn();

 private:
  Engine engine_;
  Clock::duration interval_;
  Clock::time_point last_poll_;
  Clock::time_point turn_;
};

}  // namespace gputally
