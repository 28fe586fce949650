#include "core/linux/naming/name_cache.hpp"

#include <algorithm>
#include <utility>

#include "core/linux/naming/name_file_reader.hpp"

namespace gputally {

const OwnerNames& NameCache::owner(const Membership& cgroups, CgroupOrigin origin) {
  static const OwnerNames kNone;
  const CgroupPath& path = cgroups.parsed;
  if (!lacks_names(path, kNone)) return kNone;
  const auto [place, is_new] = entries_.try_emplace(cgroups.owner_key);
  Entry& entry = place->second;
  if (is_new) {
    entry.path = path;
    entry.directory = host_->cgroup_mounts(origin).unified + cgroups.unified.leaf;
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

NameCache::Batch NameCache::look_up(const Host& host, Batch batch) {
  NameFileReader files(*host.root, host.is_own_root);
  for (auto& [key, entry] : batch.entries) {
    if (entry.uid) {
      entry.user = files.user(*entry.uid);
    } else {
      entry.names = files.owner(entry.path, entry.directory);
    }
    entry.denied = files.take_denied() && !entry.complete();
  }
  batch.malformed = files.malformed();
  return batch;
}

bool NameCache::refresh(Nanos now) {
  Batch due;
  for (const auto& [key, entry] : entries_) {
    if (!entry.complete() && entry.retry.due(now)) due.entries.emplace(key, entry);
  }
  worker_health_ = {};
  if (due.entries.empty() && !worker_.owes_answer()) return false;
  const auto outcome =
      worker_.run(deadline_, [host = host_, due = std::move(due)] { return look_up(*host, due); });
  if (!outcome.answer) {
    worker_health_ = unanswered(
        outcome, {Status::Stalled, Cause::Blocked, "a user's or container's name is slow to come"});
    return false;
  }
  bool changed = false;
  malformed_ += outcome.answer->malformed;
  for (const auto& [key, found] : outcome.answer->entries) {
    const auto mine = entries_.find(key);
    if (mine == entries_.end()) continue;
    Entry& entry = mine->second;
    changed = changed || entry.names != found.names || entry.user != found.user;
    entry.names = found.names;
    entry.user = found.user;
    entry.denied = found.denied;
    entry.retry.note_attempt(now);
  }
  return changed;
}

void NameCache::forget_unwanted() {
  std::erase_if(entries_, [](const auto& entry) { return !entry.second.wanted; });
  for (auto& [key, entry] : entries_) entry.wanted = false;
}

Health NameCache::health() const {
  if (worker_health_.status != Status::Ok) return worker_health_;
  if (std::ranges::none_of(entries_, [](const auto& entry) { return entry.second.denied; })) {
    return {};
  }
  return {Status::Denied, Cause::MissingCapability,
          "container names are hidden: grant CAP_DAC_READ_SEARCH"};
}

std::int64_t NameCache::take_malformed() {
  return std::exchange(malformed_, 0);
}

}  // namespace gputally
