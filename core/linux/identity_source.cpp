#include "core/linux/identity_source.hpp"

#include <algorithm>

namespace gputally {
namespace {

/// A process that runs may change its title or directory, and is read again ever less often.
constexpr Nanos kFirstReread = std::chrono::seconds(1);
constexpr int kRereadGrowth = 8;
constexpr Nanos kLongestHolderReread = std::chrono::seconds(30);
constexpr Nanos kLongestReread = std::chrono::minutes(5);
/// One that loads code waits no longer than this.
constexpr Nanos kLongestCodeReread = std::chrono::seconds(4);
/// A read costs some 0.1 ms, so a crowd is spread over several polls. GPU holders never wait.
constexpr std::size_t kMostReadsAtOnce = 1000;
constexpr Nanos kCleanUpPeriod = std::chrono::minutes(1);

bool is_to_publish(const Process& process) {
  return process.current && process.cgroups &&
         (process.covered() || process.watched() || process.touched_gpu ||
          process.naming.published);
}

/// The details to read for a process now, if any.
std::optional<DetailReader::Request> next_request(Process& process, Nanos now) {
  Process::Naming& naming = process.naming;
  if (!process.covered() || naming.asked) return std::nullopt;
  if (naming.image != process.image) {
    naming = {.identity = naming.identity, .published = naming.published, .image = process.image};
  }
  const bool new_code = naming.code_size != process.code_size;
  const Nanos longest = process.holds_gpu() ? kLongestHolderReread : kLongestReread;
  const Nanos wait = new_code ? std::min(naming.back_off / kRereadGrowth, kLongestCodeReread)
                              : std::min(naming.back_off, longest);
  if ((!new_code && !process.ran) || now < naming.last_read + wait) return std::nullopt;
  naming.asked = true;
  naming.code_size = process.code_size;
  naming.back_off = std::clamp(naming.back_off * kRereadGrowth, kFirstReread, kLongestReread);
  naming.last_read = now;
  process.ran = false;
  // `maps` is dear, and a library that loads always changes the size of the code.
  return DetailReader::Request{process.key, process.image, new_code || process.code_size == 0};
}

void adopt(DetailReader::Answer& answer, Process& process) {
  Process::Naming& naming = process.naming;
  naming.asked = false;
  if (answer.request.image != process.image) return;
  if (!answer.exe.empty()) process.describe(naming.exe, answer.exe);
  if (!answer.cwd.empty()) process.describe(naming.cwd, answer.cwd);
  if (answer.framework.rank > naming.framework.rank) {
    naming.framework = std::move(answer.framework);
    naming.stale = true;
  }
}

ProcessSample sample_of(const Process& process) {
  return {.key = process.key,
          .identity = process.naming.identity,
          .born = process.born,
          .ended = !process.covered(),
          .holds_gpu = process.holds_gpu(),
          .files_hidden = process.files_hidden,
          .last_ioctl = process.last_ioctl,
          .readings = process.readings,
          .syscalls = process.hooks.syscalls,
          .waits = process.hooks.waits};
}

}  // namespace

IdentitySource::IdentitySource(std::shared_ptr<Host> host, Frameworks frameworks)
    : host_(std::move(host)), details_(host_->proc, std::move(frameworks)), names_(*host_) {}

void IdentitySource::read_details(Nanos now) {
  std::vector<DetailReader::Request> requests;
  for (Process* process : host_->published) {
    if (requests.size() >= kMostReadsAtOnce && !process->holds_gpu()) continue;
    if (const auto request = next_request(*process, now)) requests.push_back(*request);
  }
  for (DetailReader::Answer& answer : details_.exchange(requests, host_->settings.deadline / 2)) {
    denied_ = denied_ || (answer.denied && !host_->may_read_all);
    if (answer.oversized) drop();
    const auto found = host_->processes.find(answer.request.key);
    if (found != host_->processes.end()) adopt(answer, found->second);
  }
}

void IdentitySource::label(Process& process) {
  Process::Naming& naming = process.naming;
  const std::string user = process.uid ? names_.user(*process.uid) : std::string();
  Owner owner = name_owner(process.cgroups->parsed, names_.owner(*process.cgroups),
                           user.empty() ? kUnknown : user, process.comm);
  auto& shared = owners_[owner.name];
  if (!shared || *shared != owner) shared = std::make_shared<Owner>(std::move(owner));
  naming.identity = std::make_shared<Identity>(Identity{.comm = process.comm,
                                                        .user = user,
                                                        .exe = naming.exe,
                                                        .cwd = naming.cwd,
                                                        .cgroup = process.cgroups->path,
                                                        .framework = naming.framework.name,
                                                        .framework_rank = naming.framework.rank,
                                                        .owner = shared});
  naming.stale = false;
}

void IdentitySource::label_all(Nanos now) {
  const bool cleaning = now >= next_clean_up_;
  for (Process* process : host_->published) {
    if (!process->naming.stale && !cleaning) continue;
    if (process->uid) names_.user(*process->uid);
    names_.owner(*process->cgroups);
  }
  if (cleaning) {
    names_.forget_unwanted();
    std::erase_if(owners_, [](const auto& entry) { return entry.second.use_count() == 1; });
    next_clean_up_ = now + kCleanUpPeriod;
  }
  const bool renamed = names_.refresh(now);
  drop(names_.take_malformed());
  for (Process* process : host_->published) {
    if (process->naming.stale || renamed) label(*process);
  }
}

Health IdentitySource::collect(Snapshot& snapshot) {
  host_->published.clear();
  if (snapshot.spoiled) return {};
  snapshot.spoiled = true;  // Until every process is in it.
  for (auto& [key, process] : host_->processes) {
    if (is_to_publish(process)) host_->published.push_back(&process);
  }
  read_details(snapshot.time);
  label_all(snapshot.time);
  snapshot.processes.reserve(host_->published.size());
  for (Process* process : host_->published) {
    snapshot.processes.push_back(sample_of(*process));
    process->naming.published = process->covered() || process->exited;
  }
  snapshot.spoiled = false;

  if (const auto pid = details_.stuck_on()) {
    return {Status::Stalled, "the cmdline or maps of process " + std::to_string(*pid) + " blocks"};
  }
  if (!denied_) return names_.health();
  return {Status::Denied, "other users' frameworks and paths are hidden: grant CAP_SYS_PTRACE"};
}

}  // namespace gputally
