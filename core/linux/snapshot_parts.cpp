#include "core/linux/snapshot_parts.hpp"

#include <set>

namespace gputally {

std::vector<Holder> holders_among(const TaskList& tasks) {
  std::vector<Holder> holders;
  for (const Task* task : tasks.tasks) {
    if (task->is_holder())
      holders.push_back({task->key, task->is_keeper(), task->gpu_files, task->tenant()});
  }
  return holders;
}

std::vector<ProcessSample> process_samples(const std::vector<NamedTask>& named,
                                           std::optional<Nanos> suspended_for) {
  std::vector<ProcessSample> samples;
  samples.reserve(named.size());
  for (const auto& [task, identity, has_strayed] : named) {
    ProcessSample& sample = samples.emplace_back();
    sample.key = task->key;
    sample.identity = identity;
    sample.born = task->born;
    sample.ended = !task->covered();
    sample.holds_gpu = task->is_holder();
    sample.files_hidden = task->files_hidden;
    sample.last_ioctl = task->last_ioctl;
    sample.readings = task->readings;
    sample.syscalls = task->syscalls;
    sample.waits = task->waits;
    sample.is_only_kin = !sample.holds_gpu && !task->watched();
    if (suspended_for && sample.holds_gpu) sample.started_at = task->key.start - *suspended_for;
    sample.exited_at = task->exited_at;
    if (sample.holds_gpu || task->is_kin) sample.threads = task->thread_signs;
    sample.unnamed = task->ancestor != nullptr ? 0 : task->unnamed;
  }
  return samples;
}

std::vector<GroupSample> group_samples(const std::vector<NamedTask>& named,
                                       const CgroupFigures& cgroups, const TaskGroups& net) {
  std::size_t usual_count = net.size();
  for (const auto& [set, groups] : cgroups) usual_count += groups.size();
  std::vector<GroupSample> samples;
  samples.reserve(usual_count);
  std::set<std::pair<const Owner*, const Membership*>> done;
  decltype(done)::value_type last;
  for (const auto& [task, identity, has_strayed] : named) {
    const std::size_t first = samples.size();
    const decltype(last) home{identity->owner.get(), task->cgroups.get()};
    if (!has_strayed && std::exchange(last, home) != home && done.insert(home).second) {
      const auto found = cgroups.find(task->cgroups.get());
      if (found != cgroups.end())
        samples.insert(samples.end(), found->second.begin(), found->second.end());
    }
    for (auto [group, end] = net.equal_range(task); group != end; ++group) {
      samples.push_back(group->second);
    }
    for (std::size_t i = first; i < samples.size(); ++i) {
      samples[i].owner = {identity->owner, identity->owner->key()};
    }
  }
  return samples;
}

}  // namespace gputally
