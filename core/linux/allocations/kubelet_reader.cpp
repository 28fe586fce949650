#include "core/linux/allocations/kubelet_reader.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "core/linux/allocations/record_file.hpp"
#include "core/linux/tasks/rest_schedule.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLargestFile = std::size_t{8} << 20U;

/// This needs no right over the process, and is far cheaper than a look in /proc.
bool process_exists(std::uint32_t pid) {
  errno = 0;
  ::getpriority(PRIO_PROCESS, pid);
  return pid != 0 && errno == 0;
}

}  // namespace

void KubeletReader::read_file(const AllocationQuery& query, const std::string& path,
                              std::vector<PodDevices> (*parse)(std::string_view),
                              AllocationRecords& found) {
  auto text = read_record_file(query.host.root_path, path, kLargestFile, found);
  if (!text) return;
  found.has_scheduler = true;
  File& file = files_[path];
  try {
    if (file.text != *text || text->empty()) file = {*text, parse(*text)};
  } catch (const std::invalid_argument& error) {
    found.note_error(path, error.what(), Status::Failed);
    return;
  }
  for (const PodDevices& devices : file.pods) {
    if (!devices.ids.empty()) pods_[devices.pod_uid].devices.push_back(devices);
  }
}

bool KubeletReader::look_at(const AllocationQuery& query, const OwnerCgroup& cgroup, Pod& pod) {
  const Host& host = query.host;
  auto before = std::exchange(pod.containers, {});
  bool has_sandbox = false;
  for (const std::string& leaf : child_cgroups(*host.root, cgroup.directory())) {
    const auto pid = some_process(*host.root, cgroup.directory() + '/' + leaf);
    if (!pid) continue;
    const auto known = before.find(leaf);
    Container& container = pod.containers[leaf] =
        known != before.end() ? known->second : Container{};
    container.pid = *pid;
    const CgroupPath path = parse_cgroup_path(cgroup.path + '/' + leaf);
    if (!container.is_sandbox && lacks_names(path, container.names)) {
      container.names = query.names.owner(path, {});
      container.is_sandbox =
          container.names.container == "POD" ||
          (container.names.container.empty() &&
           host.proc->read_record(std::to_string(*pid) + "/comm").or_empty() == "pause\n");
    }
    has_sandbox = has_sandbox || container.is_sandbox;
  }
  if (pod.names.pod.empty()) pod.names = query.names.owner(cgroup.parsed, {});
  pod.had_sandbox = pod.had_sandbox || has_sandbox;
  if (has_sandbox) pod.ended.reset();
  if (pod.had_sandbox && !has_sandbox && !pod.ended) pod.ended = monotonic_now();
  return !pod.containers.empty() || some_process(*host.root, cgroup.directory());
}

bool KubeletReader::make_records(const OwnerCgroup& cgroup, Pod& pod) {
  // An init container repeats its pod's ids, so each id goes to the last container that runs, or
  // else to the last that is listed.
  const auto running = [&](const std::string& name) {
    return std::ranges::find_if(pod.containers, [&](const auto& entry) {
      return !name.empty() && entry.second.names.container == name;
    });
  };
  std::map<std::string, std::string> container_of;
  for (const PodDevices& devices : pod.devices) {
    for (const std::string& id : devices.ids) {
      std::string& chosen = container_of[id];
      if (running(devices.container) != pod.containers.end() ||
          running(chosen) == pod.containers.end()) {
        chosen = devices.container;
      }
    }
  }
  std::map<std::string, std::vector<std::string>> ids_of;
  for (const auto& [id, container] : container_of) ids_of[container].push_back(id);
  pod.records.clear();
  bool all_run = true;
  for (auto& [container, ids] : ids_of) {
    const auto leaf = running(container);
    all_run = all_run && leaf != pod.containers.end();
    OwnerNames names = pod.names;
    names.container = container;
    const Owner owner = leaf == pod.containers.end()
                            ? name_owner(cgroup.parsed, names, {}, {})
                            : name_owner(parse_cgroup_path(cgroup.path + '/' + leaf->first),
                                         leaf->second.names, {}, {});
    pod.records.push_back({std::make_shared<Owner>(owner), std::move(ids), {}, pod.ended});
  }
  if (pod.devices.empty() && pod.ended) {
    const Owner owner = name_owner(cgroup.parsed, pod.names, {}, {});
    pod.records.push_back({.owner = std::make_shared<Owner>(owner), .until = pod.ended});
  }
  return all_run;
}

bool KubeletReader::is_resting(const Host& host, const Pod& pod, Nanos now) {
  const auto still_runs = [](const auto& entry) { return process_exists(entry.second.pid); };
  return now < pod.rests_until && host.proc_is_ours && pod.devices == pod.last_devices &&
         std::ranges::all_of(pod.containers, still_runs);
}

void KubeletReader::read(const AllocationQuery& query, AllocationRecords& found) {
  if (pods_.empty() && query.host.root->below("var/lib/kubelet").error().code == ENOENT) return;
  const Nanos now = monotonic_now();
  for (auto& [uid, pod] : pods_) pod.last_devices = std::exchange(pod.devices, {});
  read_file(query, "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint",
            parse_device_checkpoint, found);
  read_file(query, "var/lib/kubelet/dra_manager_state", parse_dra_state, found);
  // A pod is watched for as long as it has processes, even once the kubelet has dropped its entry.
  for (auto place = pods_.begin(); place != pods_.end();) {
    Pod& pod = place->second;
    if (!is_resting(query.host, pod, now)) {
      const auto cgroup = query.cgroups().find(place->first);
      if (cgroup == query.cgroups().end() || !look_at(query, cgroup->second, pod)) {
        place = pods_.erase(place);
        continue;
      }
      const bool is_settled = make_records(cgroup->second, pod) && !pod.devices.empty() &&
                              !pod.ended && !pod.names.pod.empty();
      // All pods wake in the same poll, and so share one search for their cgroups.
      constexpr Nanos kRest = RestSchedule::kLongestRest;
      pod.rests_until = is_settled ? now - now % kRest + kRest : Nanos{};
    }
    std::ranges::copy(pod.records, std::back_inserter(found.records));
    ++place;
  }
}

}  // namespace gputally
