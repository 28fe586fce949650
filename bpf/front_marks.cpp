#include "bpf/front_marks.hpp"

namespace gputally::bpf {

void FrontMarks::mark(const std::vector<TracedTask*>& live) {
  std::set<std::uint32_t> fronts;
  for (const TracedTask* process : live) {
    if (!process->listeners.empty() && process->is_holder() && process->parent > 1 &&
        process->cgroups && process->cgroups->owner_key.empty()) {
      fronts.insert(process->host_parent);
    }
  }
  for (const std::uint32_t pid : marked_) {
    if (!fronts.contains(pid)) programs_.unmark(pid, GT_FRONT);
  }
  for (const std::uint32_t pid : fronts) programs_.mark(pid, GT_FRONT);
  marked_ = std::move(fronts);
}

}  // namespace gputally::bpf
