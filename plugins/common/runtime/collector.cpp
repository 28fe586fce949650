#include "plugins/common/runtime/collector.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "plugins/common/runtime/platform.hpp"
#include "plugins/common/runtime/program.hpp"

namespace gputally {
namespace {

/// A running thread's CPU time advances only with the scheduler's tick.
constexpr std::chrono::milliseconds kShortestSpan{100};

bool is_starting(const Report& report) {
  return std::ranges::any_of(report.rows, [](const Row& row) {
    return row.kind() == Kind::Source && row.text("cause") == word_of(Cause::Starting);
  });
}

/// An agent fills the gap by itself, but a person's command may make only one report. The source
/// gives up on a start that takes too long, which ends this wait.
void wait_for_start(Engine& engine) {
  print_diagnostic("", "waiting for the NVIDIA driver to start");
  do {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  } while (is_starting(engine.poll()));
}

}  // namespace

Collector::Collector(const Options& options, Log log, StateUse state, InputSink input_sink)
    : interval_(std::chrono::duration_cast<Clock::duration>(
          std::chrono::duration<double>(options.interval_or_default()))) {
  if (options.replay.empty()) {
    watch_warning_ = check_watch_list(options);
    if (!watch_warning_.empty()) log(Severity::Warning, watch_warning_);
    Persistence persistence = open_state(options, state, log);
    has_resumed_ = persistence.start.has_value();
    engine_.emplace(make_sampler(options), options.rules, std::move(log), Engine::Timing{},
                    std::move(input_sink), std::move(persistence));
    const Report first = engine_->poll();
    if (options.frontend == Frontend::CommandLine && is_starting(first)) wait_for_start(*engine_);
  } else {
    player_.emplace(open_named_file("replay", options.replay, "rb"), options.replay, options.rules,
                    std::move(log));
    player_->next();
    first_ = player_->next();
    if (!first_) throw bad_file("replay", options.replay, "it ends before its first report");
  }
  turn_ = last_poll_ = Clock::now();
}

std::optional<Report> Collector::poll() {
  if (player_) return first_ ? std::exchange(first_, std::nullopt) : player_->next();
  std::this_thread::sleep_until(last_poll_ +
                                std::min<Clock::duration>(kShortestSpan, interval_ / 2));
  last_poll_ = Clock::now();
  return engine_->poll();
}

Collector::Clock::time_point Collector::next_turn() {
  turn_ += interval_ * ((Clock::now() - turn_) / interval_ + 1);
  return turn_;
}

}  // namespace gputally
