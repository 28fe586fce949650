#include "core/ledger/client_use.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

/// A client is remembered for this long while its device's clients cannot be listed.
constexpr std::chrono::minutes kKeepUnlisted{5};

}  // namespace

bool ClientDeltas::advance(Counters& counters, Nanos elapsed, GpuEngineUse& use) {
  const GpuEngineSample& now = *use.sample;
  const int capacity = std::max(now.capacity, 1);
  const Counters before = counters;
  // Drivers may step back for a while. Growth counts again once the highest value is passed.
  counters = {std::max(before.highest, now.busy), now.busy, now.clock};
  const std::int64_t growth = counters.highest - before.highest;
  if (now.share) {
    use.share = *now.share;
    use.busy = part_of(elapsed, use.share);
    return true;
  }
  if (!now.clock) {
    use.busy = Nanos(growth);
    use.share = to_seconds(use.busy) / to_seconds(elapsed) / capacity;
  } else if (before.clock && *now.clock > *before.clock) {
    const double engines =
        static_cast<double>(growth) / static_cast<double>(*now.clock - *before.clock);
    use.share = std::min(engines / capacity, 1.0);
    use.busy = part_of(elapsed, use.share * capacity);
  } else if (growth > 0) {
    return false;
  }
  // Movement below the highest value is work of unknown size.
  return now.busy == before.latest ||
         (now.busy >= before.highest && before.latest == before.highest);
}

void ClientDeltas::read_engines(Client& client, Nanos elapsed, ClientUse& use) {
  const ClientSample& sample = *use.sample;
  const bool was_measured = std::exchange(client.measured, sample.measured);
  use.complete = sample.measured && elapsed > Nanos{};
  for (const GpuEngineSample& engine : sample.engines) {
    GpuEngineUse& engine_use = use.engines.emplace_back(GpuEngineUse{&engine});
    const auto [place, is_new] = client.engines.try_emplace({engine.phys, engine.name});
    Counters& counters = place->second;
    use.has_sign_of_use = use.has_sign_of_use || engine.busy != counters.latest;
    // amdgpu names an engine only once it is used, so a new name in a known client was at 0.
    const bool has_baseline = was_measured || (!is_new && !sample.measured);
    if (engine.share || (has_baseline && engine.timely && elapsed > Nanos{})) {
      engine_use.complete = advance(counters, elapsed, engine_use);
    } else {
      const Nanos growth(engine.clock ? 0
                                      : std::max<std::int64_t>(engine.busy - counters.highest, 0));
      (is_new ? engine_use.earlier : engine_use.busy) = growth;
      counters = {std::max(counters.highest, engine.busy), engine.busy, engine.clock};
      // Only a counter that has never moved proves that nothing was done.
      engine_use.complete = engine.busy == 0 && engine.timely;
    }
    use.complete = use.complete && engine_use.complete;
  }
  // A counter that has dropped out may have grown first.
  const bool has_counters = sample.engines.empty() || !sample.engines.front().share;
  if (has_counters && sample.engines.size() < client.engines.size()) use.complete = false;
}

std::vector<ClientUse> ClientDeltas::read(const Snapshot& snapshot) {
  static const Evidence kNoEvidence;
  const Nanos now = snapshot.time;
  const Nanos last_time = std::exchange(last_time_, now).value_or(now);
  std::map<std::string_view, const DeviceSample*> devices;
  for (const DeviceSample& device : snapshot.devices) devices[device.gpu] = &device;

  decltype(clients_) previous;
  previous.swap(clients_);
  std::vector<ClientUse> uses;
  for (const ClientSample& sample : snapshot.clients) {
    std::pair key(sample.gpu, sample.id);
    if (clients_.contains(key)) continue;
    auto known = previous.extract(key);
    Client& client = known ? clients_.insert(std::move(known)).position->second : clients_[key];
    const DeviceSample* device = devices[sample.gpu];
    const Nanos read_at = device != nullptr ? device->read_at.value_or(now) : now;
    const Nanos elapsed = client.listed_at ? read_at - client.read_at : now - last_time;

    ClientUse& use =
        uses.emplace_back(ClientUse{&sample, &kNoEvidence, client.listed_at.value_or(last_time)});
    client.listed_at = now;
    client.read_at = read_at;
    read_engines(client, std::max(elapsed, Nanos{}), use);
    if (device != nullptr && device->use && device->use->sampled) use.complete = sample.measured;
    client.deltas.read(sample.readings, false, use.changes);
    if (const auto memory = sample.readings.get(metric("memory_dedicated_bytes"))) {
      use.has_sign_of_use = use.has_sign_of_use || client.memory.value_or(*memory) != *memory;
      client.memory = memory;
    }
  }
  // The counters of a client that was only out of sight will tell what it did meanwhile.
  std::erase_if(previous, [&](const auto& entry) {
    const auto found = devices.find(entry.first.first);
    const DeviceSample* device = found != devices.end() ? found->second : nullptr;
    const bool out_of_sight = device != nullptr && device->unread;
    return !out_of_sight || now - *entry.second.listed_at > kKeepUnlisted;
  });
  clients_.merge(previous);
  return uses;
}

}  // namespace gputally
