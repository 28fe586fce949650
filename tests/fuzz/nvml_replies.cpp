// The NVML child's replies, one a line and a poll, through the ledger to every protocol.

#include <stdexcept>

#include "core/gpu/nvml/known_gpus.hpp"
#include "core/gpu/nvml/protocol.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  Ledger ledger({.process_engines = true});
  nvml::KnownGpus known;
  std::string gpu;
  Snapshot snapshot;
  for (const std::string_view line : split(input, '\n')) {
    nvml::Reply reply;
    try {
      reply = nvml::parse_reply(line);
    } catch (const std::invalid_argument&) {
      continue;
    }
    ensure(reply.gpu < nvml::kMostGpus && reply.gpu_count.value_or(0) <= nvml::kMostGpus);
    if (reply.xid) known.count_xid(gpu, *reply.xid);
    if (!reply.round || reply.round->device.gpu.empty()) continue;
    gpu = reply.round->device.gpu;
    known.add(reply.round->device);
    snapshot.time += std::chrono::seconds(1);
    snapshot.devices = known.take_devices();
    snapshot.clients = reply.round->clients;
    snapshot.sources = {{.name = "nvml", .health = reply.round->health}};
    ledger.observe(snapshot);
    encode(ledger.report());
  }
}
