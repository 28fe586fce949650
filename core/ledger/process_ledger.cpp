#include "core/ledger/process_ledger.hpp"

#include <utility>

namespace gputally {
namespace {

void take_growth(Counts& last, const Counts& now, Counts& growth) {
  growth.clear();
  for (const auto& [id, count] : now) {
    if (const std::int64_t more = last.raise(id, count); more > 0) growth[id] = more;
  }
}

MemoryUse take_growth(std::optional<MemoryUse>& last, const ProcessSample& process) {
  const auto before = std::exchange(last, std::nullopt);
  if (!process.threads || process.ended) return {};
  last = {process.threads->major_faults, process.readings.get(metric("rss_bytes")).value_or(0)};
  if (!before) return {};
  return {std::max<std::int64_t>(last->major_faults - before->major_faults, 0),
          last->rss - before->rss};
}

void add_workload(const ProcessSample& process, Nanos now, double onset_seconds, Changes& changes) {
  if (process.files_hidden && !process.holds_gpu) return;
  Workload workload = process.holds_gpu ? Workload::GpuHeld : Workload::NoGpu;
  if (process.last_ioctl) {
    const Nanos since = std::max(now - *process.last_ioctl, Nanos{});
    changes.push_back({metric("since_last_gpu_ioctl_ms"), since / std::chrono::milliseconds(1)});
    if (process.holds_gpu && to_seconds(since) <= onset_seconds) workload = Workload::GpuOnset;
  }
  changes.emplace_back() = {metric("workload"), static_cast<std::int64_t>(workload)};
}

}  // namespace

void ProcessLedger::post(const ProcessSample& process, Nanos now, Posting& posting) {
  const auto [place, is_new] = processes_.try_emplace(process.key);
  State& state = place->second;
  if (std::exchange(state.sample, sample_) != sample_) ++posted_;
  const bool wanted = (rules_.processes == ProcessRows::All && !process.is_only_kin) ||
                      (rules_.processes == ProcessRows::Gpu && process.holds_gpu);
  // A process's own rows start at its totals, and so need them whether or not they have grown.
  posting.still.reset();
  if (wanted || !state.deltas.read_if_still(process.readings, posting.changes, posting.still)) {
    state.deltas.read(process.readings, is_new && process.born, posting.changes);
  }
  take_growth(state.syscalls, process.syscalls, posting.syscalls);
  take_growth(state.waits, process.waits, posting.waits);
  posting.memory_growth = take_growth(state.memory, process);
  if (process.ended) {
    std::erase_if(posting.changes,
                  [](const Change& change) { return !info(change.metric).cumulative(); });
  } else {
    add_workload(process, now, rules_.onset_seconds, posting.changes);
  }

  const bool had_rows = std::exchange(state.has_rows, wanted && !process.ended);
  if (state.has_rows) {
    post_to_rows(process, posting);
  } else if (had_rows) {
    rows_.erase(process.key);
  }
}

void ProcessLedger::post_to_rows(const ProcessSample& process, const Posting& posting) {
  const auto [place, is_new] = rows_.try_emplace(process.key, ++arrivals_);
  Rows& rows = place->second;
  if (is_new) {
    if (auto saved = saved_.extract(process.key.pid)) rows.usage.restore(saved.mapped());
    rows.pid = process.key.pid;
  }
  rows.identity = process.identity;
  rows.whose = process.identity->owner.get();
  rows.holds_gpu = process.holds_gpu;
  rows.usage.post(posting);
}

Usage* ProcessLedger::usage(const ProcessKey& key) {
  const auto found = rows_.find(key);
  return found != rows_.end() ? &found->second.usage : nullptr;
}

void ProcessLedger::save(Checkpoint& checkpoint) const {
  auto last = std::exchange(checkpoint.processes, {});
  for (const auto& [key, rows] : rows_) {
    if (rows.usage.gpus.empty()) continue;
    checkpoint.processes.insert(last.extract(key.pid));
    SavedHoldings& saved = checkpoint.processes[key.pid];
    rows.usage.save(saved);
    for (auto& [gpu, holding] : saved) holding.totals.clear();
  }
}

void ProcessLedger::end_sample(const Tick& tick) {
  now_ = tick.now;
  saved_.clear();
  if (std::exchange(posted_, 0) < processes_.size()) {
    std::erase_if(processes_, [&](const auto& entry) { return entry.second.sample != sample_; });
    std::erase_if(rows_, [&](const auto& entry) { return !processes_.contains(entry.first); });
  }
  ++sample_;
  for (auto& [key, rows] : rows_) {
    rows.usage.end_sample(tick, !std::exchange(rows.is_new, false));
    rows.usage.close_accounts(tick);
  }
}

void ProcessLedger::write(const std::string& pid, const Identity& identity,
                          std::string_view owner_label, Usage& usage,
                          const std::vector<std::string>& syscall_names,
                          std::vector<Row>& rows) const {
  const Owner& owner = *identity.owner;
  Row& row = rows.emplace_back(Kind::Process);
  row.label("pid", pid).label("comm", identity.comm).label("user", identity.user);
  row.label("owner", owner_label).label("framework", identity.framework);
  row.label("exe", identity.exe).label("cwd", identity.cwd).label("cgroup", identity.cgroup);
  row.label("container_id", owner.container_id).label("pod_uid", owner.pod_uid);
  row.label("job_id", owner.job_id);
  usage.write(row);

  for (const auto& [gpu, holding] : usage.gpus) {
    if (!holding.held()) continue;
    Row& gpu_row = rows.emplace_back(Kind::ProcessGpu);
    gpu_row.label("pid", pid).label("comm", identity.comm).label("owner", owner_label);
    holding.write(gpu_row.label("gpu", gpu));
    if (!rules_.process_engines || owner.kind == kOther) continue;
    holding.engines().write(Row(Kind::ProcessEngine).label("pid", pid).label("gpu", gpu), rows);
  }
  usage.syscalls.write(Row(Kind::ProcessSyscall).label("pid", pid), syscall_names,
                       rules_.max_syscalls, rows);
}

void ProcessLedger::report(const OwnerLedger& owners, const std::vector<std::string>& syscall_names,
                           std::vector<Row>& rows) {
  std::vector<Candidate*> shown;
  shown.reserve(rows_.size());
  for (auto& [key, process] : rows_) shown.push_back(&process);
  const std::vector<Admission::Sum*> sums = admission_.admit(shown, now_);
  for (Candidate* candidate : shown) {
    auto& process = static_cast<Rows&>(*candidate);
    write(std::to_string(process.pid), *process.identity, owners.label_of(*process.whose),
          process.usage, syscall_names, rows);
    process.usage.end_report();
  }
  for (Admission::Sum* sum : sums) {
    const std::size_t first = rows.size();
    const Identity identity{.comm = std::string(kOther),
                            .user = sum->owner.user,
                            .owner = std::make_shared<Owner>(sum->owner)};
    write(sum->owner.name, identity, sum->owner.name, sum->usage, syscall_names, rows);
    rows[first].set_raw(metric("folded"), std::ssize(sum->members));
    for (Candidate* member : sum->members) member->usage.end_report();
  }
  admission_.end_report(now_);
}

}  // namespace gputally
