#include "core/linux/name_cache.hpp"

#include <algorithm>
#include <utility>

#include "core/linux/name_files.hpp"

namespace gputally {
namespace {

constexpr Nanos kFirstRetry = std::chrono::milliseconds(500);
constexpr Nanos kLongestRetry = std::chrono::seconds(60);

}  // namespace

NameCache::NameCache(const Host& host) : host_(host) {}

const OwnerNames& NameCache::owner(const Membership& cgroups) {
  static const OwnerNames kNone;
  const CgroupPath& path = cgroups.parsed;
  if (!lacks_names(path, kNone)) return kNone;
  const auto [place, is_new] = entries_.try_emplace(path.container_id + '/' + path.job_id);
  Entry& entry = place->second;
  if (is_new) {
    entry.path = path;
    entry.directory = host_.cgroup_mounts.unified + cgroups.unified.leaf;
  }
  entry.wanted = true;
  return entry.names;
}

std::string NameCache::user(std::uint32_t uid) {
  std::string number = std::to_string(uid);
  Entry& entry = entries_[number];
  entry.uid = uid;
  entry.wanted = true;
  return entry.user.empty() ? number : entry.user;
}

bool NameCache::adopt_batch() {
  bool changed = false;
  const auto batch = std::exchange(batch_, nullptr);
  malformed_ += batch->malformed;
  for (const auto& [key, found] : batch->entries) {
    const auto mine = entries_.find(key);
    if (mine == entries_.end()) continue;
    changed = changed || mine->second.names != found.names || mine->second.user != found.user;
    mine->second.names = found.names;
    mine->second.user = found.user;
    mine->second.denied = found.denied;
  }
  return changed;
}

bool NameCache::refresh(Nanos now) {
  if (!worker_.wait(Nanos{})) return false;
  const bool changed = batch_ && adopt_batch();
  for (auto& [key, entry] : entries_) {
    if (entry.complete() || now < entry.next_try) continue;
    entry.back_off = std::clamp(entry.back_off * 2, kFirstRetry, kLongestRetry);
    entry.next_try = now + entry.back_off;
    if (!batch_) batch_ = std::make_shared<Batch>();
    batch_->entries[key] = entry;
  }
  if (!batch_) return changed;
  worker_.start([batch = batch_, root = host_.root, own_root = host_.settings.root == "/"] {
    NameFiles files(*root, own_root);
    for (auto& [key, entry] : batch->entries) {
      if (entry.uid) {
        entry.user = files.user(*entry.uid);
      } else {
        entry.names = files.owner(entry.path, entry.directory);
      }
      entry.denied = files.take_denied() && !entry.complete();
    }
    batch->malformed = files.malformed();
  });
  return (worker_.wait(host_.settings.deadline) && adopt_batch()) || changed;
}

void NameCache::forget_unwanted() {
  std::erase_if(entries_, [](const auto& entry) { return !entry.second.wanted; });
  for (auto& [key, entry] : entries_) entry.wanted = false;
}

Health NameCache::health() const {
  if (worker_.busy()) return {Status::Stalled, "a user's or container's name is slow to come"};
  if (std::ranges::none_of(entries_, [](const auto& entry) { return entry.second.denied; })) {
    return {};
  }
  return {Status::Denied, "container names are hidden: grant CAP_DAC_READ_SEARCH"};
}

std::int64_t NameCache::take_malformed() {
  return std::exchange(malformed_, 0);
}

}  // namespace gputally
