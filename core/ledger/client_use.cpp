#include "core/ledger/client_use.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

Nanos part_of(Nanos whole, double share) {
  return Nanos(static_cast<std::int64_t>(static_cast<double>(whole.count()) * share));
}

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

ClientUse ClientDeltas::read_client(const ClientSample& sample, Client& client, Nanos elapsed) {
  const bool was_measured = std::exchange(client.measured, sample.measured);
  ClientUse use{&sample, sample.measured && elapsed > Nanos{}};
  for (const GpuEngineSample& engine : sample.engines) {
    GpuEngineUse& engine_use = use.engines.emplace_back(GpuEngineUse{&engine});
    const auto [place, is_new] = client.engines.try_emplace({engine.phys, engine.name});
    Counters& counters = place->second;
    // amdgpu names an engine only once it is used, so a new name in a known client was at 0.
    const bool has_baseline = was_measured || (!is_new && !sample.measured);
    if ((has_baseline || engine.share) && engine.timely && elapsed > Nanos{}) {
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
  if (sample.engines.size() < client.engines.size()) use.complete = false;
  return use;
}

std::vector<ClientUse> ClientDeltas::read(const std::vector<ClientSample>& clients, Nanos elapsed) {
  decltype(clients_) previous;
  previous.swap(clients_);
  std::vector<ClientUse> uses;
  for (const ClientSample& sample : clients) {
    const auto [place, is_first_listing] = clients_.try_emplace({sample.gpu, sample.id});
    if (!is_first_listing) continue;
    if (const auto known = previous.find(place->first); known != previous.end()) {
      place->second = std::move(known->second);
    }
    uses.push_back(read_client(sample, place->second, elapsed));
  }
  return uses;
}

}  // namespace gputally
