#include "plugins/common/collector.hpp"

#include <thread>

#include "plugins/common/platform.hpp"

namespace gputally {
namespace {

/// A running thread's CPU time advances only with the scheduler's tick.
constexpr std::chrono::milliseconds kShortestSpan{100};

}  // namespace

Collector::Collector(const Options& options, Log log)
    : engine_(make_sources(options), options.rules, std::move(log), {}),
      interval_(std::chrono::duration_cast<Clock::duration>(
          std::chrono::duration<double>(options.interval_or_default()))) {
  engine_.poll();
  turn_ = last_poll_ = Clock::now();
}

Report Collector::poll() {
  std::this_thread::sleep_until(last_poll_ +
                                std::min<Clock::duration>(kShortestSpan, interval_ / 2));
  last_poll_ = Clock::now();
  return engine_.poll();
}

Collector::Clock::time_point Collector::next_turn() {
  turn_ += interval_ * ((Clock::now() - turn_) / interval_ + 1);
  return turn_;
}

}  // namespace gputally
