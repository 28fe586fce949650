#include "core/gpu/sleep_policy.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr std::chrono::seconds kIdleBeforeLettingGo{15};
/// Drivers suspend a GPU some 5 to 20 s after its last use.
constexpr std::chrono::seconds kTimeToFallAsleep{30};

}  // namespace

bool SleepPolicy::leaves_alone(State& state, bool suspended, Nanos now) {
  if (suspended) {
    state = {state.clients, state.counters, {}, {}, state.suspended_since.value_or(now)};
    return true;
  }
  // Whatever woke the GPU may be a holder's work.
  if (std::exchange(state.suspended_since, std::nullopt)) state.last_work = now;
  if (state.let_go_at && now - *state.let_go_at >= kTimeToFallAsleep) {
    state.let_go_at.reset();
    state.next_try.note_attempt(now);
  }
  const bool idle = state.clients == 0 || now - state.last_work >= kIdleBeforeLettingGo;
  if (!state.let_go_at && idle && state.next_try.due(now)) state.let_go_at = now;
  return state.let_go_at.has_value();
}

GpuNodes SleepPolicy::apply(GpuNodes nodes, Nanos now) {
  auto before = std::exchange(states_, {});
  for (Gpu& gpu : nodes.gpus) {
    if (!gpu.may_suspend) continue;
    const std::string& key = gpu.pci_address.empty() ? gpu.id : gpu.pci_address;
    State& state = states_[key] = before[key];
    gpu.leave_alone = leaves_alone(state, gpu.suspended, now);
    gpu.suspended_since = state.suspended_since;
  }
  return nodes;
}

void SleepPolicy::observe(const GpuReading& reading, Nanos now) {
  for (const DeviceSample& device : reading.devices) {
    const auto found = states_.find(device.pci_address.empty() ? device.gpu : device.pci_address);
    if (found == states_.end()) continue;
    State& state = found->second;
    bool worked = std::max({device.readings.get(metric("utilization_percent")),
                            device.readings.get(metric("encoder_percent")),
                            device.readings.get(metric("decoder_percent"))}) > 0;
    std::size_t clients = 0;
    std::uint64_t counters = 0;
    for (const ClientSample& client : reading.clients) {
      if (client.gpu != device.gpu) continue;
      ++clients;
      for (const GpuEngineSample& engine : client.engines) {
        counters += static_cast<std::uint64_t>(engine.busy);
        worked = worked || engine.share > 0;
      }
    }
    worked = worked || clients > state.clients || (counters > state.counters && !device.unread);
    state.clients = clients;
    if (!device.unread) state.counters = counters;
    if (!worked) continue;
    state.last_work = now;
    state.let_go_at.reset();
  }
}

}  // namespace gputally
