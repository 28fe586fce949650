#include "plugins/common/runtime/collector.hpp"

#include <thread>
#include <utility>

#include "plugins/common/runtime/platform.hpp"

namespace gputally {
namespace {

/// A running thread's CPU time advances only with the scheduler's tick.
constexpr std::chrono::milliseconds kShortestSpan{100};

}  // namespace

Collector::Collector(const Options& options, Log log, InputSink input_sink)
    : interval_(std::chrono::duration_cast<Clock::duration>(
          std::chrono::duration<double>(options.interval_or_default()))) {
  if (options.replay.empty()) {
    engine_.emplace(make_sources(options), options.rules, std::move(log), Engine::Timing{},
                    std::move(input_sink));
    engine_->poll();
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
