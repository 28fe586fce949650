#pragma once

#include <map>
#include <optional>

#include "core/gpu/nvml/library.hpp"
#include "core/gpu/nvml/process_list.hpp"
#include "core/model/snapshot.hpp"

namespace gputally::nvml {

/// Shares of a GPU's engines, each 0 to 1.
struct Use {
  double sm = 0;
  double encoder = 0;
  double decoder = 0;
};

/// Follows one GPU's buffer of per-process utilization samples.
class UseSampler {
 public:
  struct Window {
    /// Those that are not here did nothing, if `trusted`.
    std::map<std::uint32_t, Use> by_pid;
    bool trusted = false;
    std::int64_t rejected = 0;
  };

  /// The use since the last call. `device_busy`: the GPU's own counter says that it is working.
  Window read(const Library& library, Device device, const ProcessList& processes, bool device_busy,
              Nanos now);

 private:
  struct Recent {
    Use use;
    Nanos time;
  };

  /// The wall-clock time of the newest sample that has been counted.
  std::uint64_t cursor_ = 0;
  std::optional<Nanos> last_read_;
  std::optional<Nanos> last_work_;
  std::map<std::uint32_t, Recent> recent_;
};

}  // namespace gputally::nvml
