#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ledger/counter_deltas.hpp"
#include "core/ledger/evidence.hpp"
#include "core/model/snapshot.hpp"

namespace gputally {

/// An engine's `phys` and name.
using GpuEngineId = std::pair<std::string, std::string>;

struct GpuEngineUse {
  const GpuEngineSample* sample;
  bool complete = false;  ///< `share` is all that the client did on the engine.
  double share = 0;       ///< The busy share of the engine's capacity. A burst may pass 1.
  Nanos busy{};           ///< The engine's time since the client was last read.
  Nanos earlier{};        ///< Its time before the client was first seen, where the driver says.
};

/// What one client did since it was last read.
struct ClientUse {
  const ClientSample* sample;
  const Evidence* evidence;  ///< What its device or partition shows.
  Nanos since{};             ///< The time of the snapshot that last had the client.
  /// `engines` is all that the client did. Otherwise it did at least that.
  bool complete = false;
  /// The client's memory or counters changed, or its process called the driver.
  bool has_sign_of_use = false;
  std::vector<GpuEngineUse> engines;
  Changes changes;
};

/// Remembers each client's counters, to tell how far they grow.
class ClientDeltas {
 public:
  /// One use for each client, however often the snapshot lists it. They point into `snapshot`.
  std::vector<ClientUse> read(const Snapshot& snapshot);

 private:
  struct Counters {
    std::int64_t highest = 0;
    std::int64_t latest = 0;
    std::optional<std::int64_t> clock;
  };
  struct Client {
    bool measured = false;
    std::optional<Nanos> listed_at;  ///< The time of the snapshot that last had it.
    Nanos read_at{};                 ///< When its counters were read for that snapshot.
    std::optional<std::int64_t> memory;
    std::map<GpuEngineId, Counters> engines;
    CounterDeltas deltas;
  };

  static void read_engines(Client& client, Nanos elapsed, ClientUse& use);
  /// Fills `use`, and says whether the counters tell all.
  static bool advance(Counters& counters, Nanos elapsed, GpuEngineUse& use);

  std::map<std::pair<std::string, std::string>, Client> clients_;
  std::optional<Nanos> last_time_;
};

}  // namespace gputally
