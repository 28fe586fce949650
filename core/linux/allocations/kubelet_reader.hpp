#pragma once

#include "core/linux/allocations/kubelet_parsers.hpp"
#include "core/linux/allocations/query.hpp"

namespace gputally {

/// Reads the kubelet's device checkpoint and its DRA state. Deleted pods stay in them, so an entry
/// counts only while its pod has processes.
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
  };
  struct Pod {
    OwnerNames names;
    std::map<std::string, Container> containers;  ///< By the name of the cgroup.
    bool had_sandbox = false;
    std::optional<Nanos> ended;
    std::vector<PodDevices> devices;
  };

  void read_file(const AllocationQuery& query, const std::string& path,
                 std::vector<PodDevices> (*parse)(std::string_view), AllocationRecords& found);
  /// Says whether the pod has processes.
  static bool look_at(const AllocationQuery& query, const OwnerCgroup& cgroup, Pod& pod);
  static void add_records(const OwnerCgroup& cgroup, const Pod& pod, AllocationRecords& found);

  std::map<std::string, File> files_;
  std::map<std::string, Pod> pods_;
};

}  // namespace gputally
