#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/snapshot.hpp"

namespace gputally {

/// An engine's `phys` and name.
using GpuEngineId = std::pair<std::string, std::string>;

struct GpuEngineUse {
  const GpuEngineSample* sample;
  bool complete = false;  ///< `share` is all that the client did on it.
  double share = 0;       ///< Of the engine's capacity since the last snapshot. A burst may pass 1.
  Nanos busy{};           ///< Since the last snapshot.
  Nanos earlier{};        ///< Before the client was first seen, where the driver says.
};

/// What one client did between two snapshots.
struct ClientUse {
  const ClientSample* sample;
  /// `engines` is all that it did. Otherwise it did at least that.
  bool complete = false;
  std::vector<GpuEngineUse> engines;
};

/// Remembers each client's counters, to tell how far they grow.
class ClientDeltas {
 public:
  /// One use for each client, however often the snapshot lists it. They point into `clients`.
  std::vector<ClientUse> read(const std::vector<ClientSample>& clients, Nanos elapsed);

 private:
  struct Counters {
    std::int64_t highest = 0;
    std::int64_t latest = 0;
    std::optional<std::int64_t> clock;
  };
  struct Client {
    bool measured = false;
    std::map<GpuEngineId, Counters> engines;
  };

  static ClientUse read_client(const ClientSample& sample, Client& client, Nanos elapsed);
  /// Fills `use`, and says whether the counters tell all.
  static bool advance(Counters& counters, Nanos elapsed, GpuEngineUse& use);

  std::map<std::pair<std::string, std::string>, Client> clients_;
};

}  // namespace gputally
