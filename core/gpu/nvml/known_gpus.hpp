#pragma once

#include <map>
#include <set>

#include "core/model/gpu_samples.hpp"

namespace gputally::nvml {

/// Every GPU that NVML has named, with what must outlast a child: its names, its XID counts, and
/// that it is lost.
class KnownGpus {
 public:
  /// Takes a GPU's reading for this poll.
  void add(const DeviceSample& device);
  void count_xid(const std::string& gpu, std::int64_t code);
  /// The driver has lost `count` GPUs without naming them. They are marked as down if exactly so
  /// many are left unaccounted for, among those known and those at `addresses`. Says if they were.
  bool mark_unnamed_lost(std::size_t count, const std::vector<std::string>& addresses,
                         const std::set<std::string>& named);
  /// Ends the poll. A GPU that had no reading in it is given as unread.
  std::vector<DeviceSample> take_devices();

 private:
  std::map<std::string, DeviceSample> gpus_;
};

}  // namespace gputally::nvml
