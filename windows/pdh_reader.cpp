#include "windows/pdh_reader.hpp"

#include "core/support/win32.hpp"
#include "windows/frame_reader.hpp"
#include "windows/pdh_query.hpp"

namespace gputally {

/// What the worker keeps from round to round.
struct PdhReader::Counters {
  PdhQuery query;
  FrameReader frames{list_adapters};

  Read<GpuReading> read() {
    const PdhQuery::Output collected = query.collect(monotonic_now());
    const Nanos at = monotonic_now();
    FrameReader::Output found = frames.read(collected.frame, at);
    for (DeviceSample& device : found.devices) device.read_at = at;
    // Listing the adapters may give gputally itself a handle on them.
    std::erase_if(found.clients,
                  [](const ClientSample& client) { return client.pid == ::GetCurrentProcessId(); });
    Health health = collected.health;
    if (health.reason.empty() && !found.remark.empty()) {
      health = {Status::Ok, Cause::UseUnsupported, found.remark};
    }
    return {GpuReading{std::move(found.devices), std::move(found.clients)}, at, std::move(health),
            collected.misses + found.skipped};
  }
};

PdhReader::PdhReader(Nanos deadline)
    : deadline_(deadline), counters_(std::make_shared<Counters>()) {}

Read<GpuReading> PdhReader::read() {
  auto outcome = worker_.run(deadline_, [counters = counters_] { return counters->read(); });
  if (outcome.answer) return std::move(*outcome.answer);
  return {.health = unanswered(outcome,
                               {Status::Stalled, Cause::DriverBlocked,
                                "the performance counters or the list of adapters do not answer"})};
}

}  // namespace gputally
