#include "bpf/load_swings.hpp"

#include <cmath>

namespace gputally::bpf {
namespace {

constexpr std::size_t kWindowsRemembered = 20;
/// Fewer calls in a window swing by chance alone, and only a larger budget would mend that.
constexpr double kFewestCalls = 20;
/// The standard deviation of a steady rate, over its mean. A load that rests for a fifth of the
/// time has this.
constexpr double kLargestSwing = 0.5;

}  // namespace

void LoadSwings::note_window(Nanos length, const Calls& calls) {
  if (recent_.size() == kWindowsRemembered) recent_.pop_front();
  recent_.push_back({to_seconds(length), calls});
}

bool LoadSwings::is_steady(std::size_t place) const {
  double calls = 0;
  double rate = 0;
  double square = 0;
  for (const Window& window : recent_) {
    const double seen = window.calls[place];
    calls += seen / kWindowsRemembered;
    rate += seen / window.seconds / kWindowsRemembered;
    square += std::pow(seen / window.seconds, 2) / kWindowsRemembered;
  }
  return calls < kFewestCalls || square - rate * rate <= std::pow(kLargestSwing * rate, 2);
}

bool LoadSwings::are_all_steady() const {
  if (recent_.size() < kWindowsRemembered) return false;
  for (std::size_t place = 0; place < GT_CALLER_PLACES; ++place) {
    if (!is_steady(place)) return false;
  }
  return true;
}

}  // namespace gputally::bpf
