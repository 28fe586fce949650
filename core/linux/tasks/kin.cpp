#include "core/linux/tasks/kin.hpp"

#include <span>
#include <unordered_map>
#include <utility>

namespace gputally {
namespace {

using ByPid = std::unordered_map<std::uint32_t, Task*>;

constexpr int kMostGenerations = 64;

bool has_kin(const Task& task) {
  return task.cgroups && task.is_holder() && !task.is_keeper();
}

/// A holder that runs another program than its ancestor is an owner of its own, as one that was
/// started from a terminal is. A forked worker only inherited its descriptors.
const Task* find_ancestor(const Task& task, const ByPid& by_pid) {
  const Task* found = nullptr;
  const Task* next = &task;
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    const auto parent = by_pid.find(next->parent);
    if (parent == by_pid.end() || parent->second->cgroups != task.cgroups) break;
    next = parent->second;
    const Task& named = found != nullptr ? *found : task;
    if (named.holds_gpu() && named.image != next->image) break;
    if (has_kin(*next)) found = next;
  }
  return found;
}

/// Whether `parent` takes the requests for a holder that it started, as Ollama does for its runner.
bool is_front(const Task& parent, const Task& holder) {
  return !parent.listeners.empty() && !holder.listeners.empty() && parent.comm == holder.comm &&
         parent.uid == holder.uid && parent.cgroups == holder.cgroups;
}

}  // namespace

std::set<std::string> find_kin(const std::vector<Task*>& tasks) {
  std::set<std::string> owners;
  std::set<const Membership*> shared_cgroups;
  for (const Task* task : tasks) {
    if (!has_kin(*task)) continue;
    if (task->cgroups->owner_key.empty()) {
      shared_cgroups.insert(task->cgroups.get());
    } else {
      owners.insert(task->cgroups->owner_key);
    }
  }
  ByPid by_pid;
  for (Task* task : shared_cgroups.empty() ? std::span<Task* const>() : tasks) {
    if (!task->exited && shared_cgroups.contains(task->cgroups.get())) by_pid[task->key.pid] = task;
  }
  // The tasks in one set of cgroups mostly follow each other.
  const Membership* last = nullptr;
  bool is_shared = false;
  bool is_held = false;
  for (Task* task : tasks) {
    if (const Membership* cgroups = task->cgroups.get(); std::exchange(last, cgroups) != cgroups) {
      is_shared = shared_cgroups.contains(cgroups);
      is_held = cgroups != nullptr && owners.contains(cgroups->owner_key);
    }
    task->ancestor = is_shared ? find_ancestor(*task, by_pid) : nullptr;
    task->is_kin = is_held || task->ancestor != nullptr;
  }
  for (const auto& [pid, task] : by_pid) {
    const auto parent = has_kin(*task) ? by_pid.find(task->parent) : by_pid.end();
    if (parent != by_pid.end() && is_front(*parent->second, *task)) parent->second->is_kin = true;
  }
  return owners;
}

}  // namespace gputally
