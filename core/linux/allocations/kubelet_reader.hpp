#pragma once

#include "core/linux/allocations/kubelet_parsers.hpp"
#include "core/linux/allocations/query.hpp"

namespace gputally {

/// Reads the kubelet's device checkpoint and its DRA state. Deleted pods stay in them, so an entry
/// counts only while its pod has processes. A pod's cgroups are listed at each poll until all is
/// known of it, and from then on every ten seconds, or when its entry changes or a container ends.
class KubeletReader {
 public:
  void read(const AllocationQuery& query, AllocationRecords& found);

 private:
  struct File {
    std::string text;
    std::vector<PodDevices> pods;
  };
  struct Container {
    OwnerNames names;
    bool is_sandbox = false;
    std::uint32_t pid = 0;  ///< One of its processes.
  };
  struct Pod {
    OwnerNames names;
    std::map<std::string, Container> containers;  ///< By the name of the cgroup.
    bool had_sandbox = false;
    std::optional<Nanos> ended;
    std::vector<PodDevices> devices;
    std::vector<PodDevices> last_devices;
    std::vector<AllocationRecord> records;
    Nanos rests_until{};
  };

  void read_file(const AllocationQuery& query, const std::string& path,
                 std::vector<PodDevices> (*parse)(std::string_view), AllocationRecords& found);
  /// Says whether the pod has processes.
  static bool look_at(const AllocationQuery& query, const OwnerCgroup& cgroup, Pod& pod);
  /// Says whether each container that has devices runs.
  static bool make_records(const OwnerCgroup& cgroup, Pod& pod);
  static bool is_resting(const Host& host, const Pod& pod, Nanos now);

  std::map<std::string, File> files_;
  std::map<std::string, Pod> pods_;
};

}  // namespace gputally
