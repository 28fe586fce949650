#include "core/ledger/device_ledger.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/ledger/save_over.hpp"

namespace gputally {
namespace {

constexpr Metric kUtilization = metric("utilization_percent");
constexpr Metric kEncoder = metric("encoder_percent");
constexpr Metric kDecoder = metric("decoder_percent");

/// A device that drops out of the snapshots keeps its totals for this long.
constexpr std::chrono::hours kKeepMissing{1};

/// The XIDs that an application's own mistake causes, such as a bad address in a kernel.
constexpr std::array<std::int64_t, 6> kApplicationXids{13, 31, 43, 45, 68, 109};

double in_units(Metric id, std::int64_t steps) {
  return static_cast<double>(steps) / static_cast<double>(info(id).steps);
}

/// What the device says of its use. A bare utilization reading is that of an instant.
std::optional<DeviceUse> own_use(const DeviceSample& sample, const Tick& tick) {
  const auto percent = sample.readings.get(kUtilization);
  if (sample.use || !percent || sample.prefer_own_utilization) return sample.use;
  return DeviceUse{.from = tick.now - tick.elapsed,
                   .until = tick.now,
                   .shares = {{kAnyEngine, in_units(kUtilization, *percent) / 100}}};
}

/// The verdict on a device as a whole. `clients` is the verdict of its clients' counters alone.
Verdict judge_device(const DeviceSample& sample, const Evidence& evidence, Verdict clients,
                     double active_percent) {
  const auto percent = std::max({sample.readings.get(kUtilization), sample.readings.get(kEncoder),
                                 sample.readings.get(kDecoder)});
  if (clients == Verdict::Working || evidence.work >= DeviceWork::BrieflyUnnamed)
    return Verdict::Working;
  if (percent > 0 && in_units(kUtilization, *percent) >= active_percent) return Verdict::Working;
  if (evidence.sampled() && evidence.shows_work()) return Verdict::Working;
  return percent || evidence.work != DeviceWork::Unknown ? Verdict::Idle : clients;
}

/// The part of the time since the last snapshot that a window reaches back over.
Nanos measured_time(Window window, const Tick& tick) {
  const Nanos reach = tick.now - window.from;
  return reach + kEdgeSlack >= tick.elapsed ? tick.elapsed : std::max(reach, Nanos{});
}

}  // namespace

void DeviceLedger::weigh_evidence(Device& device, const Clients& clients, bool lists_all,
                                  const Tick& tick) {
  const DeviceSample& sample = device.sample;
  std::map<std::string, EvidenceTracker::Input> inputs;
  inputs[""] = {.own = own_use(sample, tick),
                .lists_all_clients = lists_all && sample.partitions.empty(),
                .microjoules = sample.readings.get(metric("energy_joules_total"))};
  for (const PartitionSample& partition : sample.partitions) {
    inputs[partition.id] = {
        .own = partition.use, .lists_all_clients = lists_all, .slice = partition.slice};
  }
  for (ClientUse* client : clients) {
    const auto input = inputs.find(client->sample->partition);
    (input != inputs.end() ? input : inputs.begin())->second.clients.push_back(client);
  }
  std::erase_if(device.trackers, [&](const auto& entry) { return !inputs.contains(entry.first); });
  for (const auto& [id, input] : inputs) device.trackers[id].observe(input, tick.active_percent);
}

void DeviceLedger::post_readings(Device& device, Nanos elapsed) {
  const DeviceSample& sample = device.sample;
  Changes changes;
  device.deltas.read(sample.readings, false, changes);
  std::optional<std::int64_t>& microjoules = device.latest.whole.microjoules;
  if (const auto microwatts = sample.readings.get(metric("power_watts")); microwatts >= 0) {
    microjoules = part_of(Nanos(*microwatts), to_seconds(elapsed)).count();
  }
  for (const Change& change : changes) {
    const MetricInfo& about = info(change.metric);
    if (change.metric == metric("energy_joules_total")) microjoules = change.growth;
    if (about.unit == Unit::Percent || (about.type == Type::Gauge && about.name.ends_with("_s"))) {
      device.means.try_emplace(change.metric);
    } else {
      device.fields.post(change);
    }
  }
  for (auto& [id, mean] : device.means) {
    const auto steps = sample.readings.get(id);
    mean.add(steps ? std::optional(in_units(id, *steps)) : std::nullopt, elapsed);
  }
}

void DeviceLedger::post_clients(Device& device, const Clients& clients, bool lists_all,
                                const Tick& tick) {
  std::set<std::uint32_t> holders;
  bool complete = lists_all && device.read_at.has_value();
  bool measured = true;
  bool working = false;
  for (const ClientUse* use : clients) {
    holders.insert(use->sample->pid);
    device.engines.post(*use);
    complete = complete && use->complete;
    measured = measured && use->sample->measured;
    working = working || use->sample->working;
    device.has_had_measured_clients = device.has_had_measured_clients || use->sample->measured;
    if (use->has_sign_of_use) device.clock.note_sign_of_use();
  }
  if (lists_all) device.fields.post_level(metric("holders"), std::ssize(holders));
  // No clients means no use only where clients are known to show their use.
  const bool had_engine_rows = std::exchange(
      device.has_engine_rows, !clients.empty() || (lists_all && device.has_had_measured_clients));
  const bool continuous = had_engine_rows && device.has_engine_rows && tick.elapsed > Nanos{};

  const double percent = device.engines.busiest_now() * 100;
  Verdict verdict = complete && continuous ? Verdict::Idle : Verdict::NoEvidence;
  if (working || (percent > 0 && percent >= tick.active_percent)) verdict = Verdict::Working;
  device.has_client_sum = measured && verdict != Verdict::NoEvidence;
  device.engines.end_sample(tick.elapsed, device.has_client_sum, lists_all && continuous);

  const Evidence& evidence = device.trackers[""].latest();
  if (evidence.drew_power_in_gap) device.clock.note_sign_of_use();
  const Window window = evidence.own ? Window{evidence.own->from, evidence.own->until}
                                     : Window{tick.now - tick.elapsed, tick.now};
  verdict = judge_device(device.sample, evidence, verdict, tick.active_percent);
  device.latest.activity = device.clock.advance(verdict, window, tick.now).activity;
  if (device.latest.activity == Activity::Unknown) return;

  GpuInterval& whole = device.latest.whole;
  whole.measured = measured_time(window, tick);
  if (const auto own = device.sample.readings.get(kUtilization)) {
    whole.use = in_units(kUtilization, *own) / 100;
  }
  if (device.has_client_sum) whole.use = std::max(whole.use.value_or(0), percent / 100);
  if (!whole.use && device.latest.activity == Activity::Idle) whole.use = 0;
}

void DeviceLedger::find_partitions(Device& device, const Tick& tick) {
  for (const PartitionSample& partition : device.sample.partitions) {
    GpuInterval& interval =
        device.latest.partitions[partition.id] = {.elapsed = tick.elapsed,
                                                  .slice = partition.slice,
                                                  .microjoules = device.latest.whole.microjoules};
    if (!partition.use) continue;
    interval.measured = measured_time({partition.use->from, partition.use->until}, tick);
    interval.use = busiest_share(partition.use->shares);
  }
}

void DeviceLedger::observe(const Snapshot& snapshot, std::vector<ClientUse>& uses,
                           const Tick& tick) {
  for (auto& [gpu, device] : devices_) {
    device.present = false;
    device.sample = {.gpu = gpu};
  }
  for (const DeviceSample& sample : snapshot.devices) {
    const auto [place, is_new] = devices_.try_emplace(sample.gpu);
    if (is_new) place->second.clock.start(tick.now);
    place->second.sample = sample;
    place->second.present = true;
  }
  std::map<std::string_view, Clients> clients;
  for (ClientUse& use : uses) clients[use.sample->gpu].push_back(&use);
  // The evidence of a device that is erased would be gone before its clients are judged.
  std::erase_if(devices_, [](const auto& entry) {
    return !entry.second.present && entry.second.missing_for > kKeepMissing;
  });

  for (auto& [gpu, device] : devices_) {
    const DeviceSample& sample = device.sample;
    const bool lists_all = snapshot.sees_all_holders && device.present && !sample.hides_clients &&
                           sample.readings.get(metric("up")) != 0;
    device.lists_all_clients = lists_all;
    device.latest = {.whole = {.elapsed = tick.elapsed},
                     .knows_all_owners = lists_all && !snapshot.allocations_hidden};
    weigh_evidence(device, clients[gpu], lists_all, tick);
    post_readings(device, tick.elapsed);
    post_clients(device, clients[gpu], lists_all, tick);
    find_partitions(device, tick);
    const Nanos read_at = sample.read_at.value_or(tick.now);
    const Nanos last_read_at = std::exchange(device.read_at, read_at).value_or(read_at);
    device.fields.end_sample(std::max(read_at - last_read_at, Nanos{}));
    device.missing_for = device.present ? Nanos{} : device.missing_for + tick.elapsed;
  }
}

void DeviceLedger::settle(std::map<std::string, std::vector<Stake*>>& stakes, const Tick& tick) {
  for (auto& [gpu, device] : devices_) device.account.post(device.latest, stakes[gpu], tick);
}

GpuState DeviceLedger::state_of(const std::string& gpu, const std::string& partition) const {
  const auto found = devices_.find(gpu);
  if (found == devices_.end() || !found->second.trackers.contains(partition)) return {};
  const Device& device = found->second;
  const Evidence& evidence = device.trackers.at(partition).latest();
  GpuState state{device.latest.activity,
                 evidence.work == DeviceWork::Explained ||
                     (evidence.work == DeviceWork::Unknown && device.has_client_sum),
                 device.lists_all_clients, evidence.drew_power_in_gap};
  if (partition.empty()) return state;
  state.activity = evidence.shows_work() ? Activity::Active : Activity::Unknown;
  if (evidence.work == DeviceWork::Quiet) state.activity = Activity::Idle;
  return state;
}

GpuEffort DeviceLedger::effort_of(const std::string& gpu) const {
  const auto found = devices_.find(gpu);
  if (found == devices_.end()) return {};
  const auto reading = [&](Metric id) {
    const auto steps = found->second.sample.readings.get(id);
    return steps ? std::optional(in_units(id, *steps)) : std::nullopt;
  };
  GpuEffort effort{reading(metric("power_watts")), reading(metric("power_limit_watts")),
                   reading(metric("memory_activity_percent")),
                   reading(metric("tensor_active_percent")), reading(metric("link_bytes_s"))};
  const GpuInterval& whole = found->second.latest.whole;
  if (!effort.watts && whole.microjoules && whole.elapsed > Nanos{}) {
    effort.watts = static_cast<double>(*whole.microjoules) / 1e6 / to_seconds(whole.elapsed);
  }
  return effort;
}

std::optional<double> DeviceLedger::reported_percent(const std::string& gpu) const {
  const auto found = devices_.find(gpu);
  return found != devices_.end() ? found->second.reported_percent : std::nullopt;
}

void DeviceLedger::save(Checkpoint& checkpoint) const {
  save_over(checkpoint.devices, devices_, [](const Device& device) {
    const auto whole = device.trackers.find("");
    return SavedDevice{device.account.totals, device.clock.save(),
                       whole != device.trackers.end() ? whole->second.save() : SavedPower{}};
  });
}

void DeviceLedger::restore(const Checkpoint& checkpoint) {
  for (const auto& [gpu, saved] : checkpoint.devices) {
    Device& device = devices_[gpu];
    device.account.totals = saved.totals;
    device.clock.restore(saved.clock);
    device.trackers[""].restore(saved.power);
  }
}

void DeviceLedger::write(Device& device, std::vector<Row>& rows) {
  const DeviceSample& sample = device.sample;
  Row row(Kind::Device);
  row.label("gpu", sample.gpu).label("vendor", sample.vendor).label("model", sample.model);
  row.label("driver", sample.driver).label("node", sample.node).label("luid", sample.luid);
  device.fields.write(row);
  device.account.write(row);

  std::map<Metric, std::optional<double>> means;
  for (const auto& [id, mean] : device.means) means[id] = mean.get_unbounded();
  if (device.has_client_sum) {
    device.engines.label_busiest(row);
    // The device keeps its own utilization where that is higher than its clients' sum.
    auto& utilization = means[kUtilization];
    if (!sample.prefer_own_utilization)
      utilization = std::max(utilization, device.engines.percent());
  }
  if (!means[kEncoder]) means[kEncoder] = device.engines.video_percent("enc");
  if (!means[kDecoder]) means[kDecoder] = device.engines.video_percent("dec");
  for (const auto& [id, mean] : means) {
    if (mean) row.set_real(id, info(id).unit == Unit::Percent ? std::min(*mean, 100.0) : *mean);
  }
  if (device.latest.activity != Activity::Unknown) {
    row.set_raw(metric("idle_seconds"), device.clock.idle_for().count());
  }

  std::int64_t gpu_faults = 0;
  for (const auto& [code, xid] : sample.xids) {
    if (std::ranges::count(kApplicationXids, code) == 0) gpu_faults += xid.count;
  }
  if (row.number(metric("xids_total"))) row.set_raw(metric("gpu_fault_xids_total"), gpu_faults);
  device.reported_percent = row.number(kUtilization);
  rows.push_back(std::move(row));

  for (const auto& [code, xid] : sample.xids) {
    Row& xid_row = rows.emplace_back(Kind::DeviceXid);
    xid_row.label("gpu", sample.gpu).label("xid", std::to_string(code));
    xid_row.set_raw(metric("xids_total"), xid.count);
    xid_row.set_raw(metric("last_xid_unix_seconds"), xid.last_unix_seconds);
  }
  if (device.has_engine_rows)
    device.engines.write(Row(Kind::GpuEngine).label("gpu", sample.gpu), rows);
}

void DeviceLedger::report(std::vector<Row>& rows) {
  for (auto& [gpu, device] : devices_) {
    if (device.present) write(device, rows);
    device.fields.end_report();
    device.engines.end_report();
    device.means.clear();
  }
}

bool DeviceLedger::is_software(const std::string& gpu) const {
  const auto found = devices_.find(gpu);
  return found != devices_.end() && found->second.sample.readings.get(metric("software")) == 1;
}

}  // namespace gputally
