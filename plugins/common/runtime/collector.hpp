#pragma once

#include <chrono>

#include "core/engine/engine.hpp"
#include "core/recording/player.hpp"
#include "plugins/common/runtime/persistence.hpp"

namespace gputally {

/// Where a frontend's reports come from: an engine with this platform's sources, or a recording.
/// Either is primed, so that the first report has rates.
class Collector {
 public:
  using Clock = std::chrono::steady_clock;

  /// Throws std::invalid_argument if an option does not fit the host.
  Collector(const Options& options, Log log, StateUse state = StateUse::Write,
            InputSink input_sink = {});

  /// Whether idle times and totals go on from a checkpoint.
  [[nodiscard]] bool has_resumed() const { return has_resumed_; }

  /// What it has logged of entries in `watch-cgroups` that match nothing. It may be empty.
  [[nodiscard]] const std::string& watch_warning() const { return watch_warning_; }

  /// A report now, or as soon as there has been time enough for rates to mean something. Absent
  /// once a recording has ended.
  std::optional<Report> poll();

  /// When the next report of a program that keeps its own time is due. Turns that were missed, as
  /// under SIGSTOP, are skipped.
  Clock::time_point next_turn();

 private:
  std::optional<Engine> engine_;
  std::optional<Player> player_;
  std::optional<Report> first_;  ///< Of the recording.
  Clock::duration interval_;
  Clock::time_point last_poll_;
  Clock::time_point turn_;
  std::string watch_warning_;
  bool has_resumed_ = false;
};

}  // namespace gputally
