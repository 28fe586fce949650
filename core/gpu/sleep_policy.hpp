#pragma once

#include <map>
#include <string>

#include "core/gpu/gpu_nodes.hpp"
#include "core/support/back_off.hpp"

namespace gputally {

/// Decides when a GPU that can suspend is left alone, since polling it would keep it awake. It is
/// let go once its holders are idle. If it does not fall asleep it is read again, for ever longer.
class SleepPolicy {
 public:
  /// Sets `leave_alone` and `suspended_since` on each GPU.
  GpuNodes apply(GpuNodes nodes, Nanos now);
  /// Takes what this poll found, for the next one's decision.
  void observe(const GpuReading& reading, Nanos now);

 private:
  struct State {
    std::size_t clients = 0;
    std::uint64_t counters = 0;  ///< A sum that changes when any client's counter does.
    Nanos last_work{};
    std::optional<Nanos> let_go_at;
    std::optional<Nanos> suspended_since;
    BackOff next_try{std::chrono::minutes(1), std::chrono::hours(1)};
  };

  static bool leaves_alone(State& state, bool suspended, Nanos now);

  std::map<std::string, State> states_;  ///< By PCI address, or else by name.
};

}  // namespace gputally
