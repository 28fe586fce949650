#include "core/ledger/ledger.hpp"

namespace gputally {
namespace {

/// Stands for a PID that a driver names and that is no live process. `last` is who had that PID.
ProcessSample absentee(std::uint32_t pid, std::shared_ptr<const Identity> last) {
  static const auto kNobody = std::make_shared<const Identity>(
      Identity{.owner = std::make_shared<Owner>(
                   Owner{.name = std::string(kUnknown), .kind = std::string(kUnknown)})});
  if (!last) last = kNobody;
  return {.key = {pid, Nanos{-1}}, .identity = std::move(last), .holds_gpu = true};
}

std::optional<Nanos> syscall_span(const Snapshot& snapshot, Nanos elapsed,
                                  std::optional<Nanos> last_time) {
  if (elapsed == Nanos{}) return std::nullopt;
  if (snapshot.syscall_coverage == 1 || !snapshot.syscall_time || !last_time) return elapsed;
  return std::max(*snapshot.syscall_time - *last_time, Nanos{});
}

}  // namespace

void Ledger::write_sources(const std::vector<SourceSample>& sources, std::vector<Row>& rows) const {
  for (const SourceSample& source : sources) {
    Row& row = rows.emplace_back(Kind::Source);
    row.label("source", source.name).label("cause", word_of(source.health.cause));
    row.label("reason", source.health.reason);
    row.set_state(metric("status"), source.health.status);
    if (source.duration) row.set_raw(metric("duration_seconds"), source.duration->count());
    // What is past a share counts under the source that names processes, on Linux and on Windows.
    const bool names_processes = source.name == "identity" || source.name == "process";
    const std::int64_t folded = names_processes ? owners_.dropped() + processes_.dropped() : 0;
    row.set_raw(metric("dropped_total"), source.dropped + folded);
    const auto coverage = source.name == "bpf" ? syscall_coverage_.get() : std::nullopt;
    if (coverage) row.set_real(metric("syscall_coverage"), *coverage);
  }
}

Report Ledger::stalled_report(const Snapshot& stall) const {
  Report report{.unix_ms = stall.unix_ms};
  write_sources(stall.sources, report.rows);
  return report;
}

std::vector<Occupant> Ledger::post_processes(const Snapshot& snapshot,
                                             std::vector<ClientUse>& uses) {
  using Clients = std::vector<ClientUse*>;
  std::map<std::uint32_t, Clients> local;
  std::map<std::uint32_t, Clients> strangers;
  for (ClientUse& use : uses) {
    (use.sample->foreign ? strangers : local)[use.sample->pid].push_back(&use);
  }

  Posting posting;
  std::vector<Occupant> occupants;
  auto last_holders = std::exchange(holders_, {});
  const auto post = [&](const ProcessSample& process, const Clients& clients) {
    if (!clients.empty()) holders_[process.key.pid] = process.identity;
    processes_.post(process, snapshot.time, posting);
    Usage& owner = owners_.post(process, posting, !clients.empty());
    for (ClientUse* use : clients) {
      use->has_sign_of_use = use->has_sign_of_use || posting.called_driver();
      const std::string& gpu = use->sample->gpu;
      owner.gpus[gpu].post(*use, process.started_at);
      if (Usage* own = processes_.usage(process.key)) own->gpus[gpu].post(*use, process.started_at);
      const bool worked = use->sample->working || use->sample->named ||
                          std::ranges::any_of(use->engines, [](const GpuEngineUse& engine) {
                            return engine.share > 0;
                          });
      occupants.push_back({use->sample, process.identity->owner.get(), &owner.gpus[gpu], worked});
    }
    if (!process.exited_at || !last_holders.contains(process.key.pid)) return;
    for (auto& [gpu, holding] : owner.gpus) {
      holding.note_exit(*process.exited_at, devices_.state_of(gpu, "").activity);
    }
  };
  for (const ProcessSample& process : snapshot.processes) {
    const auto clients =
        process.ended ? decltype(local)::node_type() : local.extract(process.key.pid);
    post(process, clients ? clients.mapped() : Clients());
  }
  // A zombie's memory stays on the GPU, and stays its owner's, for as long as a driver lists it.
  for (const ProcessSample& process : snapshot.processes) {
    if (process.ended && local.contains(process.key.pid)) {
      last_holders.try_emplace(process.key.pid, process.identity);
    }
  }
  for (const auto& [pid, clients] : local) {
    if (last_holders.contains(pid) && !strangers.contains(pid)) {
      post(absentee(pid, last_holders[pid]), clients);
    } else {
      strangers[pid].insert(strangers[pid].end(), clients.begin(), clients.end());
    }
  }
  for (const auto& [pid, clients] : strangers) post(absentee(pid, nullptr), clients);
  return occupants;
}

void Ledger::observe(const Snapshot& snapshot) {
  const Nanos elapsed = std::max(snapshot.time - last_time_.value_or(snapshot.time), Nanos{});
  last_time_ = snapshot.time;
  unix_ms_ = snapshot.unix_ms;
  sources_ = snapshot.sources;
  syscall_coverage_.add(snapshot.syscall_coverage, elapsed);
  if (snapshot.syscall_names) syscall_names_ = snapshot.syscall_names;

  const Nanos saved_at = std::exchange(restored_at_, std::nullopt).value_or(snapshot.time);
  const Tick tick{.now = snapshot.time,
                  .elapsed = elapsed,
                  .active_percent = rules_.active_percent,
                  .gap = std::max(snapshot.time - saved_at, Nanos{}),
                  .unix_ms = snapshot.unix_ms,
                  .knows_allocations = snapshot.has_scheduler && !snapshot.allocations_hidden,
                  .syscall_span = syscall_span(snapshot, elapsed, last_syscall_time_)};
  last_syscall_time_ = snapshot.syscall_time;
  std::vector<ClientUse> uses = clients_.read(snapshot);
  devices_.observe(snapshot, uses, tick);
  post_allocations(snapshot.allocations, post_processes(snapshot, uses), devices_, owners_, tick);
  Changes changes;
  for (const GroupSample& group : snapshot.groups) {
    owners_.post(group, changes);
    Usage* carrier = group.process ? processes_.usage(*group.process) : nullptr;
    if (carrier != nullptr) carrier->fields.post(changes);
  }
  processes_.end_sample(tick);
  auto stakes = owners_.end_sample(tick);
  devices_.settle(stakes, tick);
  owners_.close_accounts(tick);
}

void Ledger::save(Checkpoint& checkpoint) const {
  checkpoint.time = last_time_.value_or(restored_at_.value_or(Nanos{}));
  devices_.save(checkpoint);
  owners_.save(checkpoint);
  processes_.save(checkpoint);
}

void Ledger::restore(const Checkpoint& checkpoint) {
  restored_at_ = checkpoint.time;
  devices_.restore(checkpoint);
  owners_.restore(checkpoint);
  processes_.restore(checkpoint);
}

Report Ledger::report() {
  Report report{.unix_ms = unix_ms_};
  report.rows.reserve(last_row_count_);
  devices_.report(report.rows);
  owners_.report(*syscall_names_, report.rows);
  processes_.report(owners_, *syscall_names_, report.rows);
  write_sources(sources_, report.rows);
  syscall_coverage_ = {};
  last_row_count_ = report.rows.size();
  return report;
}

}  // namespace gputally
