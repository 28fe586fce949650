#include "windows/pdh_source.hpp"

#include <algorithm>

#include "windows/frame_reader.hpp"
#include "windows/pdh_query.hpp"

namespace gputally {
namespace {

/// Adds `device` to the snapshot, and gives the name that it has there.
std::string merge(DeviceSample device, std::vector<DeviceSample>& devices) {
  const auto known = std::ranges::find(devices, device.pci_address, &DeviceSample::pci_address);
  if (device.pci_address.empty() || known == devices.end()) {
    return devices.emplace_back(std::move(device)).gpu;
  }
  // Where both have a figure, the counters win, so that it means the same on every adapter.
  for (const auto& [id, value] : known->readings) {
    const bool ours =
        info(id).unit == Unit::Percent || (device.readings.get(id) && id != metric("up"));
    if (!ours) device.readings.set(id, value);
  }
  device.gpu = known->gpu;
  device.driver = known->driver;
  device.xids = known->xids;
  *known = std::move(device);
  return known->gpu;
}

}  // namespace

struct PdhSource::Round {
  PdhQuery query;
  FrameReader reader{list_adapters};
  PdhQuery::Output collected;
  FrameReader::Output read;
};

PdhSource::PdhSource(Nanos deadline) : deadline_(deadline), round_(std::make_shared<Round>()) {}

Health PdhSource::collect(Snapshot& snapshot) {
  const bool started = worker_.start([round = round_, now = snapshot.time] {
    round->collected = round->query.collect(now);
    round->read = round->reader.read(round->collected.frame, now);
  });
  if (!started || !worker_.wait(deadline_)) {
    return {Status::Stalled, "the performance counters or the list of adapters do not answer"};
  }
  std::map<std::string, std::string> names;
  for (const DeviceSample& device : round_->read.devices) {
    names[device.gpu] = merge(device, snapshot.devices);
  }
  for (ClientSample& client : round_->read.clients) {
    client.gpu = names.at(client.gpu);
    snapshot.clients.push_back(std::move(client));
  }
  drop(round_->collected.misses + round_->read.skipped);
  Health health = round_->collected.health;
  if (health.reason.empty()) health.reason = round_->read.remark;
  return health;
}

}  // namespace gputally
