#include "core/linux/naming/identity_reader.hpp"

#include <algorithm>

namespace gputally {
namespace {

constexpr Nanos kLongestHolderReread = std::chrono::seconds(30);
/// A process that has loaded code waits no longer than this to be read again.
constexpr Nanos kLongestCodeReread = std::chrono::seconds(4);
/// A read costs some 0.1 ms, so a crowd is spread over several polls. GPU holders never wait.
constexpr std::size_t kMostReadsAtOnce = 1000;
constexpr Nanos kCleanUpPeriod = std::chrono::minutes(1);

}  // namespace

IdentityReader::IdentityReader(const std::shared_ptr<const Host>& host, Frameworks frameworks,
                               Nanos deadline)
    : may_read_all_(host->may_read_all),
      deadline_(deadline),
      details_(host->proc, std::move(frameworks)),
      names_(host, deadline) {}

std::optional<DetailReader::Request> IdentityReader::next_request(Known& known, Nanos now) {
  const Task& task = *known.task;
  Details& details = known.details;
  if (!task.covered() || known.asked) return std::nullopt;
  if (details.image != task.image) {
    details = {.image = task.image};
    known.stale = true;
  }
  const bool new_code = details.code_size != task.code_size;
  Nanos wait = details.reread.wait();
  if (task.holds_gpu() && !new_code) wait = std::min(wait, kLongestHolderReread);
  if (new_code) wait = std::min(wait / kRereadGrowth, kLongestCodeReread);
  if ((!new_code && details.runs == task.runs) || now < details.reread.last_attempt() + wait) {
    return std::nullopt;
  }
  known.asked = true;
  details.code_size = task.code_size;
  details.runs = task.runs;
  details.reread.note_attempt(now);
  // `maps` is dear, and a library that loads always changes the size of the code.
  return DetailReader::Request{task.key, task.image, new_code || task.code_size == 0};
}

void IdentityReader::adopt(DetailReader::Answer& answer, Known& known) {
  Details& details = known.details;
  known.asked = false;
  if (answer.request.image != details.image) return;
  for (const auto& [mine, found] :
       {std::pair(&details.exe, &answer.exe), std::pair(&details.cwd, &answer.cwd)}) {
    if (found->empty() || *found == *mine) continue;
    *mine = std::move(*found);
    known.stale = true;
  }
  if (answer.framework.rank > details.framework.rank) {
    details.framework = std::move(answer.framework);
    known.stale = true;
  }
}

std::int64_t IdentityReader::read_details(const std::vector<Known*>& listed, Nanos now) {
  std::vector<DetailReader::Request> requests;
  for (Known* known : listed) {
    if (requests.size() >= kMostReadsAtOnce && !known->task->holds_gpu()) continue;
    if (const auto request = next_request(*known, now)) requests.push_back(*request);
  }
  std::int64_t oversized = 0;
  for (DetailReader::Answer& answer : details_.exchange(requests, deadline_ / 2)) {
    denied_ = denied_ || (answer.denied && !may_read_all_);
    oversized += answer.oversized ? 1 : 0;
    const auto found = known_.find(answer.request.key);
    if (found != known_.end()) adopt(answer, found->second);
  }
  return oversized;
}

void IdentityReader::label(Known& known, CgroupOrigin origin) {
  const Task& task = *known.task;
  const std::string user = task.uid ? names_.user(*task.uid) : std::string();
  Owner owner = name_owner(task.cgroups->parsed, names_.owner(*task.cgroups, origin),
                           user.empty() ? kUnknown : user, task.comm);
  auto& shared = owners_[owner.name];
  if (!shared || *shared != owner) shared = std::make_shared<Owner>(std::move(owner));
  known.identity =
      std::make_shared<Identity>(Identity{.comm = task.comm,
                                          .user = user,
                                          .exe = known.details.exe,
                                          .cwd = known.details.cwd,
                                          .cgroup = task.cgroups->path,
                                          .framework = known.details.framework.name,
                                          .framework_rank = known.details.framework.rank,
                                          .owner = shared});
  known.uid = task.uid;
  known.cgroups = task.cgroups;
  known.stale = false;
}

void IdentityReader::label_all(const std::vector<Known*>& listed, CgroupOrigin origin, Nanos now) {
  const bool cleaning = now >= next_clean_up_;
  for (Known* known : listed) {
    const Task& task = *known->task;
    known->stale = known->stale || known->uid != task.uid || known->cgroups != task.cgroups ||
                   known->identity->comm != task.comm;
    if (!known->stale && !cleaning) continue;
    if (task.uid) names_.user(*task.uid);
    names_.owner(*task.cgroups, origin);
  }
  if (cleaning) {
    names_.forget_unwanted();
    std::erase_if(owners_, [](const auto& entry) { return entry.second.use_count() == 1; });
    next_clean_up_ = now + kCleanUpPeriod;
  }
  const bool renamed = names_.refresh(now);
  for (Known* known : listed) {
    if (known->stale || renamed) label(*known, origin);
  }
}

Read<std::vector<NamedTask>> IdentityReader::read(const TaskList& tasks) {
  const Nanos now = monotonic_now();
  for (auto& [key, known] : known_) known.task = nullptr;
  std::vector<Known*> listed;
  listed.reserve(tasks.tasks.size());
  for (const Task* task : tasks.tasks) listed.emplace_back(&known_[task->key])->task = task;
  std::erase_if(known_, [](const auto& entry) { return entry.second.task == nullptr; });

  Read<std::vector<NamedTask>> read{.dropped = read_details(listed, now)};
  label_all(listed, tasks.cgroup_origin, now);
  read.dropped += names_.take_malformed();
  read.value.emplace().reserve(listed.size());
  for (const Known* known : listed) read.value->push_back({known->task, known->identity});

  read.health = details_.health();
  if (read.health.status == Status::Ok && denied_) {
    read.health = {Status::Denied, Cause::MissingCapability,
                   "other users' frameworks and paths are hidden: grant CAP_SYS_PTRACE"};
  }
  if (read.health.status == Status::Ok) read.health = names_.health();
  return read;
}

}  // namespace gputally
