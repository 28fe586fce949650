#include "core/engine/client_use.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

Nanos part_of(Nanos whole, double share) {
  return Nanos(static_cast<std::int64_t>(static_cast<double>(whole.count()) * share));
}

}  // namespace

bool ClientMeters::advance(Counters& counters, Nanos elapsed, EngineUse& use) {
  const EngineSample& now = *use.sample;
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

std::vector<ClientUse> ClientMeters::read(const std::vector<ClientSample>& clients, Nanos elapsed) {
  decltype(clients_) previous;
  previous.swap(clients_);
  std::vector<ClientUse> uses;
  for (const ClientSample& sample : clients) {
    const auto [place, is_first_listing] = clients_.try_emplace({sample.gpu, sample.id});
    if (!is_first_listing) continue;
    Client& client = place->second;
    if (const auto known = previous.find(place->first); known != previous.end()) {
      client = std::move(known->second);
    }
    const bool has_baseline = std::exchange(client.measured, sample.measured);

    ClientUse& use = uses.emplace_back(ClientUse{&sample, sample.measured && elapsed > Nanos{}});
    for (const EngineSample& engine : sample.engines) {
      EngineUse& engine_use = use.engines.emplace_back(EngineUse{&engine});
      // amdgpu names an engine only once it is used, so a new name in a known client was at 0.
      const auto [counters, is_new] = client.engines.try_emplace(engine.name);
      const bool comparable = has_baseline || engine.share || (!is_new && !sample.measured);
      if (comparable && elapsed > Nanos{}) {
        use.complete = advance(counters->second, elapsed, engine_use) && use.complete;
        continue;
      }
      counters->second = {engine.busy, engine.busy, engine.clock};
      if (is_new && !engine.clock) engine_use.earlier = Nanos(engine.busy);
      // Only counters that have never moved prove that a new client did nothing.
      if (engine.busy != 0) use.complete = false;
    }
    if (sample.engines.size() < client.engines.size()) use.complete = false;
  }
  return uses;
}

}  // namespace gputally
