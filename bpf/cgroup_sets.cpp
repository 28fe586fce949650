#include "bpf/cgroup_sets.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "core/linux/host/proc_parsers.hpp"
#include "core/support/text.hpp"

namespace gputally::bpf {
namespace {

constexpr std::uint32_t kUnusedPasses = 2;
constexpr std::uint32_t kPassesBetweenCleanUps = 8;

}  // namespace

void CgroupSets::add_name(const gt_cgroup_record& record) {
  partial_[record.header.start][record.hierarchy][record.level] =
      std::string(record.name, ::strnlen(record.name, sizeof record.name));
}

void CgroupSets::complete(std::uint64_t key, std::uint32_t pass) {
  auto& membership = known_[key];
  // Two CPUs may send the same set at once. The first to finish has sent all of it.
  if (!membership) {
    if (hierarchies_.empty()) hierarchies_ = host_.proc->read("self/cgroup").or_empty();
    Names& names = partial_[key];
    std::string text;
    for (const CgroupLine& line : parse_cgroup_lines(hierarchies_)) {
      std::string path;
      for (const auto& [level, name] :
           names[parse_number<std::uint32_t>(line.hierarchy).value_or(0)]) {
        path += '/' + name;
      }
      text.append(line.hierarchy).append(":").append(line.controllers).append(":");
      text.append(path.empty() ? "/" : path).append("\n");
    }
    membership = memberships_.get(text);
  }
  partial_.erase(key);
  tell(key, *membership, pass);
}

void CgroupSets::tell(std::uint64_t key, const Membership& membership, std::uint32_t pass) {
  const std::string& owner = membership.owner_key;
  // If the map is full the programs count that, and send the set again.
  std::ignore = verdicts_.set(
      key, {.unwatched = membership.watched ? 0U : 1U,
            .last_pass = pass,
            .kin = covered_owners_.contains(owner) ? 1U : 0U,
            .owner = owner.empty() ? 0 : static_cast<__u32>(stable_hash(owner)) | 1U});
}

void CgroupSets::cover(std::set<std::string> owner_keys, std::uint32_t pass) {
  if (owner_keys == covered_owners_) return;
  covered_owners_.swap(owner_keys);
  for (const auto& [key, membership] : known_) {
    const std::string& owner = membership->owner_key;
    if (owner_keys.contains(owner) != covered_owners_.contains(owner)) tell(key, *membership, pass);
  }
}

const std::shared_ptr<const Membership>& CgroupSets::find(std::uint64_t key) const {
  static const std::shared_ptr<const Membership> kNone;
  const auto found = known_.find(key);
  return found != known_.end() ? found->second : kNone;
}

void CgroupSets::forget_unused(std::uint32_t pass) {
  if (pass % kPassesBetweenCleanUps != 0) return;
  hierarchies_.clear();
  std::unordered_set<std::uint64_t> kept;
  for (const auto& [key, verdict] : verdicts_.entries()) {
    // A set whose paths were lost on the way is sent again once its entry is gone.
    if (pass - verdict.last_pass > kUnusedPasses || !known_.contains(key)) {
      verdicts_.erase(key);
    } else {
      kept.insert(key);
    }
  }
  std::erase_if(known_, [&](const auto& entry) { return !kept.contains(entry.first); });
  std::erase_if(partial_, [&](const auto& entry) { return known_.contains(entry.first); });
  memberships_.forget_unused();
}

}  // namespace gputally::bpf
