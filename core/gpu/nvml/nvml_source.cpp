#include "core/gpu/nvml/nvml_source.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

/// A slow driver's answer serves the next poll, unless it was asked for longer ago than this.
constexpr std::chrono::seconds kFreshFor{6};

}  // namespace

NvmlSource::~NvmlSource() {
  if (identities_.empty()) return;
  try {
    worker_.start([shared = shared_] { shared->session.close(); });
  } catch (const std::exception&) {
    // The process is ending, and the kernel will close what the library holds.
    return;
  }
}

std::optional<nvml::Reading> NvmlSource::read(const nvml::Outlook& outlook, Nanos now) {
  if (!worker_.wait(Nanos{})) return std::nullopt;
  auto late = std::exchange(shared_->reading, std::nullopt);
  if (now - std::exchange(shared_->asked_at, now) > kFreshFor) late.reset();
  worker_.start(
      [shared = shared_, outlook, now] { shared->reading = shared->session.read(outlook, now); });
  return worker_.wait(deadline_) ? std::exchange(shared_->reading, std::nullopt) : late;
}

Health NvmlSource::collect(Snapshot& snapshot) {
  const nvml::Outlook outlook = outlook_();
  auto reading = read(outlook, snapshot.time);
  if (!reading) {
    std::ranges::copy(identities_, std::back_inserter(snapshot.devices));
    return {Status::Stalled, "a call into the NVIDIA driver has not returned"};
  }
  identities_ = reading->devices;
  for (DeviceSample& device : identities_) {
    device.readings.clear();
    device.xids.clear();
    device.lists_clients = false;
  }
  for (ClientSample& client : reading->clients) client.foreign = outlook.foreign_pids;
  // The list of another PID namespace says nothing about the holders in this one.
  for (DeviceSample& device : reading->devices) device.lists_clients &= !outlook.foreign_pids;
  std::ranges::move(reading->devices, std::back_inserter(snapshot.devices));
  std::ranges::move(reading->clients, std::back_inserter(snapshot.clients));
  drop(reading->rejected);
  if (outlook.foreign_pids && reading->health.status == Status::Ok) {
    reading->health.reason =
        "GPU memory is shown under the owner `unknown`: run gputally in the host PID namespace";
  }
  return reading->health;
}

}  // namespace gputally
