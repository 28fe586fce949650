#include "windows/frame_reader.hpp"

#include <algorithm>

namespace gputally {
namespace {

/// Far above any real figure, and low enough that no sum overflows.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 50U;

}  // namespace

void FrameReader::Sum::add(std::optional<std::int64_t> more) {
  ++parts;
  if (!value || !more) {
    value.reset();
    return;
  }
  value = static_cast<std::int64_t>(static_cast<std::uint64_t>(*value) +
                                    static_cast<std::uint64_t>(*more));
}

bool FrameReader::add(const CounterInfo& counter, const RawItem& item) {
  using enum CounterInfo::Of;
  const auto name = parse_instance_name(item.instance);
  if (!name || !name->luid || (counter.of == GpuEngine && !name->engine) ||
      (counter.of == Process && !name->pid)) {
    return false;
  }
  const Luid luid = *name->luid;
  counted_.insert(luid);
  if (counter.of == GpuEngine) {
    auto& engine = clients_[{luid, name->pid}].engines[{name->phys.value_or(0), *name->engine}];
    engine.type = name->engine_type.value_or("");
    engine.ticks.add(item.value);
    with_engines_.insert(luid);
    return true;
  }
  auto& memory = counter.of == Process ? clients_[{luid, name->pid}].memory : adapter_memory_[luid];
  const bool sane = item.value && *item.value < kMostBytes;
  memory[counter.metric].add(sane ? std::max(item.value, std::optional<std::int64_t>(0))
                                  : std::nullopt);
  return true;
}

Readings FrameReader::known(const std::map<Metric, Sum>& memory) {
  Readings readings;
  for (const auto& [id, bytes] : memory) readings.set(id, bytes.value);
  return readings;
}

ClientSample FrameReader::sample_of(const ClientKey& key, Client& client, Nanos now) {
  const auto& [luid, pid] = key;
  ClientSample sample{.id = luid_text(luid) + ' ' + (pid ? std::to_string(*pid) : ""),
                      .pid = pid.value_or(0),
                      .foreign = !pid,
                      .measured = !client.engines.empty(),
                      .readings = known(client.memory)};
  for (auto& [place, engine] : client.engines) {
    engine.time.read(engine.ticks.parts > 0 ? engine.ticks.value : std::nullopt, engine.ticks.parts,
                     now);
    sample.engines.push_back({.name = std::to_string(place.second),
                              .type = engine.type,
                              .phys = std::to_string(place.first),
                              .busy = engine.time.total().count(),
                              .timely = engine.time.is_timely()});
  }
  return sample;
}

std::string FrameReader::remark_on(const std::map<Luid, DeviceSample>& devices) {
  std::string remark;
  for (const auto& [luid, device] : devices) {
    const bool software = device.readings.get(metric("software")) == 1;
    if (software || (!device.model.empty() && with_engines_.contains(luid))) continue;
    remark += (remark.empty() ? "adapter " : "; adapter ") + device.gpu;
    remark += device.model.empty() ? " cannot be identified"
                                   : " has no engine counters, which need a WDDM 2.0 driver";
  }
  return remark;
}

FrameReader::Output FrameReader::read(const Frame& frame, Nanos now) {
  adapter_memory_.clear();
  if (!frame.missed) counted_.clear();
  for (auto& [key, client] : clients_) {
    client.memory.clear();
    for (auto& [place, engine] : client.engines) engine.ticks = {};
  }
  Output output;
  for (std::size_t i = 0; i < kCounters.size(); ++i) {
    for (const RawItem& item : frame.items.at(i))
      output.skipped += add(kCounters.at(i), item) ? 0 : 1;
  }
  // Through a missed poll the holders stay, with nothing known of them.
  if (!frame.missed) {
    for (auto& [key, client] : clients_) {
      std::erase_if(client.engines,
                    [](const auto& entry) { return entry.second.ticks.parts == 0; });
    }
    std::erase_if(clients_, [](const auto& entry) {
      return entry.second.engines.empty() && entry.second.memory.empty();
    });
  }

  std::map<Luid, DeviceSample> devices = adapters_.devices(counted_, now);
  for (auto& [key, client] : clients_) {
    output.clients.emplace_back(sample_of(key, client, now)).gpu = devices.at(key.first).gpu;
  }
  // An adapter that has once had no name keeps its remark while its counters come and go.
  if (!counted_.empty() || remark_.empty()) remark_ = remark_on(devices);
  output.remark = remark_;
  for (auto& [luid, device] : devices) {
    for (const auto& [id, bytes] : known(adapter_memory_[luid])) device.readings.set(id, bytes);
    device.hides_clients =
        frame.missed || !counted_.contains(luid) || !with_engines_.contains(luid);
    device.lists_clients = !device.hides_clients;
    output.devices.push_back(std::move(device));
  }
  return output;
}

}  // namespace gputally
