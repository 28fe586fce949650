#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/linux/tasks/task.hpp"

namespace gputally {

/// Sets `is_kin` and `ancestor` of each task. A holder's kin are all the processes of its
/// container, job or service, or else its descendants in the same cgroups. Gives the
/// `Membership::owner_key` of each owner that has a holder.
std::set<std::string> find_kin(const std::vector<Task*>& tasks);

}  // namespace gputally
