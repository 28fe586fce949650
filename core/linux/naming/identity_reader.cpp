#include "core/linux/naming/identity_reader.hpp"

#include <algorithm>

namespace gputally {
namespace {

constexpr Nanos kLongestHolderReread = std::chrono::seconds(30);
/// A process that has loaded code waits no longer than this to be read again.
constexpr Nanos kLongestCodeReread = std::chrono::seconds(4);
constexpr Nanos kOversizedMapsReread = std::chrono::minutes(1);
constexpr Nanos kCleanUpPeriod = std::chrono::minutes(1);

}  // namespace

IdentityReader::IdentityReader(const std::shared_ptr<const Host>& host, Frameworks frameworks,
                               Nanos deadline)
    : may_read_all_(host->may_read_all),
      deadline_(deadline),
      details_(host->proc, std::move(frameworks)),
      names_(host, deadline) {}

const IdentityReader::Findings& IdentityReader::findings_of(const Known& known) {
  static const Findings kNothing;
  return known.details.findings ? *known.details.findings : kNothing;
}

void IdentityReader::ask_if_due(Known& known, Nanos now) {
  const Task& task = *known.task;
  Details& details = known.details;
  if (!task.covered() || known.asked) return;
  if (details.image != task.image) {
    details = {.image = task.image};
    known.stale = true;
  }
  const bool may_read_maps = now >= details.next_maps;
  const bool new_code = may_read_maps && details.code_size != task.code_size;
  Nanos wait = details.reread.wait();
  if (task.holds_gpu() && !new_code) wait = std::min(wait, kLongestHolderReread);
  if (new_code) wait = std::min(wait / kRereadGrowth, kLongestCodeReread);
  const bool has_sockets = !task.listeners.empty() || !task.sockets.empty();
  const bool needs_environment = task.holds_gpu() && has_sockets && !findings_of(known).has_peers;
  const bool is_due =
      (new_code || details.runs != task.runs) && now >= details.reread.last_attempt() + wait;
  if (!is_due && !needs_environment) return;
  // `maps` is dear, and a library that loads always changes the size of the code.
  known.asked =
      details_.ask({task.key, task.image, new_code || (may_read_maps && task.code_size == 0),
                    needs_environment, task.tenant(), task.holds_gpu()});
  if (!known.asked) return;
  if (new_code) details.code_size = task.code_size;
  details.runs = task.runs;
  details.reread.note_attempt(now);
}

void IdentityReader::adopt(DetailReader::Answer& answer, Known& known, Nanos now) {
  Details& details = known.details;
  known.asked = false;
  if (answer.request.image != details.image) return;
  if (answer.oversized) details.next_maps = now + kOversizedMapsReread;
  Findings found = findings_of(known);
  if (!answer.exe.empty()) found.exe = std::move(answer.exe);
  if (!answer.cwd.empty()) found.cwd = std::move(answer.cwd);
  if (answer.request.with_environment) found.has_peers = answer.has_peers;
  if (answer.framework.rank > found.framework_rank) {
    found.framework = std::move(answer.framework.name);
    found.framework_rank = answer.framework.rank;
  }
  if (found == findings_of(known)) return;
  details.findings = findings_.share(std::move(found));
  known.stale = true;
}

std::int64_t IdentityReader::collect_details(Nanos now) {
  std::int64_t oversized = 0;
  for (DetailReader::Answer& answer : details_.collect(deadline_ / 2)) {
    denied_ = denied_ || (answer.denied && !may_read_all_);
    oversized += answer.oversized ? 1 : 0;
    const auto found = known_.find(answer.request.key);
    if (found != known_.end()) adopt(answer, found->second, now);
  }
  return oversized;
}

void IdentityReader::choose_program(Known& known) {
  const Task& task = *known.task;
  // A program keeps the name under which it was first seen, however it renames itself.
  if (known.named_image != task.image) {
    known.named_image = task.image;
    known.program = task.comm;
    known.borrowed.reset();
    known.stale = true;
  }
}

void IdentityReader::follow_ancestor(Known& known) {
  const Task& task = *known.task;
  if (task.ancestor == nullptr && !known.borrowed) return;
  const auto found = task.ancestor != nullptr ? known_.find(task.ancestor->key) : known_.end();
  std::optional<Borrowed> borrowed;
  if (found != known_.end()) {
    const Known& ancestor = found->second;
    borrowed = {ancestor.program, task.ancestor->uid, task.ancestor->image == task.image};
  } else if (known.borrowed && (known.borrowed->is_fork || !task.covered())) {
    return;
  }
  if (known.borrowed ? *known.borrowed == borrowed : !borrowed) return;
  known.borrowed = borrowed ? std::make_unique<Borrowed>(std::move(*borrowed)) : nullptr;
  known.stale = true;
}

void IdentityReader::label(Known& known, CgroupOrigin origin) {
  const Task& task = *known.task;
  // When a job or pod is torn down, what is left of it may be moved out of its cgroup.
  const bool has_strayed = known.home && known.home->parsed.names >= CgroupPath::Names::Job &&
                           task.cgroups->parsed.names < CgroupPath::Names::Job &&
                           !known.identity->owner->claim.empty() && known.was_holder;
  if (!has_strayed) known.home = task.cgroups;
  const CgroupPath& path = known.home->parsed;
  const auto uid = person_of(path, known.borrowed ? known.borrowed->uid : task.uid);
  Owner owner = name_owner(path, names_.owner(*known.home, origin),
                           uid ? names_.user(*uid) : std::string(kUnknown),
                           known.borrowed ? known.borrowed->program : known.program,
                           path.login_uid ? names_.user(*path.login_uid) : "");
  auto& shared = owners_[owner.id];
  if (!shared || *shared != owner) shared = std::make_shared<Owner>(std::move(owner));
  const Findings& found = findings_of(known);
  known.identity = identities_.share({.comm = task.comm,
                                      .user = task.uid ? names_.user(*task.uid) : "",
                                      .exe = found.exe,
                                      .cwd = found.cwd,
                                      .cgroup = task.cgroups->path,
                                      .framework = found.framework,
                                      .framework_rank = found.framework_rank,
                                      .owner = shared,
                                      .is_supervisor = task.is_supervisor(),
                                      .has_peers = found.has_peers.value_or(false)});
  known.uid = task.uid;
  if (std::exchange(known.cgroups, task.cgroups) != task.cgroups && task.cgroups->is_cut)
    ++cut_paths_;
  known.stale = false;
}

void IdentityReader::want_names(const Known& known, CgroupOrigin origin) {
  const Task& task = *known.task;
  if (task.uid) names_.user(*task.uid);
  if (const auto uid = person_of(task.cgroups->parsed, {})) names_.user(*uid);
  if (const auto login = task.cgroups->parsed.login_uid) names_.user(*login);
  if (known.home) names_.owner(*known.home, origin);
  names_.owner(*task.cgroups, origin);
}

void IdentityReader::label_all(const std::vector<Known*>& listed, CgroupOrigin origin, Nanos now) {
  const bool cleaning = now >= next_clean_up_;
  std::vector<Known*> stale;
  for (Known* known : listed) {
    const Task& task = *known->task;
    follow_ancestor(*known);
    known->stale = known->stale || known->uid != task.uid || known->cgroups != task.cgroups ||
                   known->identity->comm != task.comm;
    if (known->stale) stale.push_back(known);
  }
  for (const Known* known : cleaning ? listed : stale) want_names(*known, origin);
  if (cleaning) {
    names_.forget_unwanted();
    next_clean_up_ = now + kCleanUpPeriod;
  }
  if (cleaning || !stale.empty()) {
    findings_.forget_unused();
    identities_.forget_unused();
    std::erase_if(owners_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  for (Known* known : names_.refresh(now) ? listed : stale) label(*known, origin);
}

Read<std::vector<NamedTask>> IdentityReader::read(const TaskList& tasks) {
  const Nanos now = monotonic_now();
  ++poll_;
  std::vector<Known*> listed;
  listed.reserve(tasks.tasks.size());
  for (const Task* task : tasks.tasks) {
    Known& known = *listed.emplace_back(&known_[task->key]);
    known.task = task;
    known.poll = poll_;
    choose_program(known);
    ask_if_due(known, now);
  }
  if (known_.size() > listed.size()) {
    std::erase_if(known_, [&](const auto& entry) { return entry.second.poll != poll_; });
  }

  Read<std::vector<NamedTask>> read{.dropped = collect_details(now)};
  label_all(listed, tasks.cgroup_origin, now);
  read.dropped += names_.take_malformed() + std::exchange(cut_paths_, 0);
  read.value.emplace().reserve(listed.size());
  for (Known* known : listed) {
    known->was_holder = known->was_holder || known->task->is_holder();
    read.value->push_back({known->task, known->identity, known->home != known->task->cgroups});
  }

  read.health = details_.health();
  if (read.health.status == Status::Ok && denied_) {
    read.health = {Status::Denied, Cause::MissingCapability,
                   "other users' frameworks and paths are hidden: grant CAP_SYS_PTRACE"};
  }
  if (read.health.status == Status::Ok) read.health = names_.health();
  return read;
}

}  // namespace gputally
