#include "core/linux/naming/name_cache.hpp"

#include <algorithm>
#include <utility>

#include "core/linux/naming/name_file_reader.hpp"

namespace gputally {
namespace {

/// The limits of one round of looking into one user's files.
constexpr std::size_t kMostUsersNames = 64;
constexpr std::chrono::milliseconds kUsersRound{50};

}  // namespace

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

NameCache::Batch NameCache::look_up(const Host& host, Batch batch, Nanos cpu_time) {
  const Nanos began = thread_cpu_time();
  NameFileReader files(*host.root, host.is_own_root);
  auto place = batch.entries.begin();
  for (; place != batch.entries.end() && batch.cost < cpu_time; ++place) {
    Entry& entry = place->second;
    if (entry.uid) {
      entry.user = files.user(*entry.uid);
    } else {
      entry.names = files.owner(entry.path, entry.directory);
    }
    entry.denied = files.take_denied() && !entry.complete();
    batch.cost = thread_cpu_time() - began;
  }
  batch.entries.erase(place, batch.entries.end());
  batch.malformed = files.malformed();
  return batch;
}

bool NameCache::refresh(Nanos now) {
  std::map<Maker, Batch> due;
  for (const auto& [key, entry] : entries_) {
    if (entry.complete() || !entry.retry.due(now)) continue;
    const Maker maker = entry.path.is_user_made ? entry.path.login_uid : std::nullopt;
    const Lane& lane = lanes_[maker];
    auto& batch = due[maker].entries;
    if (maker && (lane.time.is_spent(now) || batch.size() >= kMostUsersNames)) continue;
    batch.emplace(key, entry);
  }
  worker_health_ = {};
  bool changed = false;
  Nanos users_patience = deadline_ / 2;
  for (auto& [maker, lane] : lanes_) {
    if (due[maker].entries.empty() && !lane.worker.owes_answer()) continue;
    const Nanos began = monotonic_now();
    const auto outcome = lane.worker.run(
        maker ? std::max(users_patience, Nanos{}) : deadline_,
        [host = host_, batch = std::move(due[maker]), time = maker ? kUsersRound : Nanos::max()] {
          return look_up(*host, batch, time);
        });
    const Nanos waited = monotonic_now() - began;
    if (maker) users_patience -= waited;
    lane.time.spend(std::max(waited, outcome.answer ? outcome.answer->cost : Nanos{}), now);
    if (outcome.answer) {
      changed = adopt(*outcome.answer, now) || changed;
    } else {
      worker_health_ = unanswered(outcome, {Status::Stalled, Cause::Blocked,
                                            "a user's or container's name is slow to come"});
    }
  }
  std::erase_if(lanes_, [&](const auto& entry) {
    return entry.first && !entry.second.worker.owes_answer() && entry.second.time.is_unused(now);
  });
  return changed;
}

bool NameCache::adopt(const Batch& batch, Nanos now) {
  bool changed = false;
  malformed_ += batch.malformed;
  for (const auto& [key, found] : batch.entries) {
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
