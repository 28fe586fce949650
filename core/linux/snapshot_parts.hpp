#pragma once

#include "core/gpu/gpu_merger.hpp"
#include "core/linux/cgroup/cgroup_reader.hpp"
#include "core/linux/naming/identity_reader.hpp"
#include "core/linux/net/net_reader.hpp"

// Pure functions that join what the Linux readers found.

namespace gputally {

std::vector<Holder> holders_among(const TaskList& tasks);

std::vector<ProcessSample> process_samples(const std::vector<NamedTask>& named,
                                           std::optional<Nanos> suspended_for);

/// Gives each group to the owners whose processes it belongs to.
std::vector<GroupSample> group_samples(const std::vector<NamedTask>& named,
                                       const CgroupFigures& cgroups, const TaskGroups& net);

}  // namespace gputally
