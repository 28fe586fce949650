#include "core/ledger/device_ledger.hpp"

#include <algorithm>
#include <set>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr Metric kUtilization = metric("utilization_percent");
constexpr Metric kEncoder = metric("encoder_percent");
constexpr Metric kDecoder = metric("decoder_percent");

/// A device that drops out of the snapshots keeps its totals for this long.
constexpr std::chrono::hours kKeepMissing{1};

std::optional<double> own_percent(const DeviceSample& sample, Metric id) {
  const auto steps = sample.readings.get(id);
  if (!steps) return std::nullopt;
  return static_cast<double>(*steps) / static_cast<double>(info(id).steps);
}

/// Whether an engine of this type does the job that `stem`, "enc" or "dec", begins. Intel's video
/// engines and AMD's newer ones do both.
bool does(std::string_view stem, std::string_view type) {
  std::string letters = lower_case(type);
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  std::string_view rest = letters;
  if (rest == "video" || rest == "vcs") return true;
  strip_prefix(rest, "video");
  return rest.starts_with(stem) || rest.starts_with("codec");
}

std::optional<double> busiest_that_does(std::string_view stem, const Holding& clients) {
  std::optional<double> busiest;
  for (const auto& [name, engine] : clients.engines()) {
    if (does(stem, engine.type)) busiest = std::max(busiest, engine.own.get());
  }
  return busiest;
}

}  // namespace

void DeviceLedger::post_clients(Device& device, const std::vector<ClientUse>& uses, bool sees_all) {
  std::set<std::uint32_t> holders;
  for (const ClientUse& use : uses) {
    if (use.sample->gpu != device.sample.gpu) continue;
    holders.insert(use.sample->pid);
    device.clients.post(use);
    device.has_had_measured_clients = device.has_had_measured_clients || use.sample->measured;
  }
  if (!sees_all || device.sample.hides_clients || !device.present ||
      device.sample.readings.get(metric("up")) == 0) {
    device.clients.doubt();
    return;
  }
  device.fields.post_level(metric("holders"), std::ssize(holders));
  // No clients means no use only where clients are known to show their use.
  if (device.has_had_measured_clients) device.clients.post_no_clients();
}

void DeviceLedger::judge(Device& device, Nanos elapsed, double active_percent) {
  const auto own = own_percent(device.sample, kUtilization);
  const auto encoder = own_percent(device.sample, kEncoder);
  const auto decoder = own_percent(device.sample, kDecoder);
  device.own_utilization.add(own, elapsed);
  device.own_encoder.add(encoder, elapsed);
  device.own_decoder.add(decoder, elapsed);

  const auto summed = device.clients.latest_percent();
  device.uses_own_utilization = device.sample.prefer_own_utilization || !summed;
  const auto utilization = device.uses_own_utilization ? own : summed;
  if (std::max({utilization, encoder, decoder}) >= active_percent ||
      device.clients.latest_activity() == Activity::Active) {
    device.idle_for = Nanos{};
  } else if (utilization) {
    // A device's own reading may cover only the last moment of the interval.
    const bool vouched = device.idle_for || !device.uses_own_utilization;
    device.idle_for = device.idle_for.value_or(Nanos{}) + (vouched ? elapsed : Nanos{});
  } else {
    device.idle_for.reset();
  }
}

void DeviceLedger::observe(const Snapshot& snapshot, const std::vector<ClientUse>& uses,
                           Nanos elapsed, double active_percent) {
  for (auto& [gpu, device] : devices_) {
    device.present = false;
    device.sample.readings.clear();
  }
  for (const DeviceSample& sample : snapshot.devices) {
    Device& device = devices_[sample.gpu];
    device.sample = sample;
    device.present = true;
  }
  Changes changes;
  for (auto& [gpu, device] : devices_) {
    device.deltas.read(device.sample.readings, false, changes);
    for (const Change& change : changes) {
      if (info(change.metric).unit != Unit::Percent) device.fields.post(change);
    }
    post_clients(device, uses, snapshot.sees_all_holders);
    device.fields.end_sample(elapsed);
    device.clients.end_sample(elapsed, active_percent);
    judge(device, elapsed, active_percent);
    device.missing_for = device.present ? Nanos{} : device.missing_for + elapsed;
  }
  std::erase_if(devices_,
                [](const auto& entry) { return entry.second.missing_for > kKeepMissing; });
}

void DeviceLedger::write(const Device& device, std::vector<Row>& rows) {
  const DeviceSample& sample = device.sample;
  Row row(Kind::Device);
  row.label("gpu", sample.gpu).label("vendor", sample.vendor).label("model", sample.model);
  row.label("driver", sample.driver).label("luid", sample.luid);
  device.clients.label_busiest(row);
  device.fields.write(row);
  const auto set_first = [&](Metric id, std::optional<double> first, std::optional<double> second) {
    if (first || second) row.set_real(id, first ? *first : *second);
  };
  const Holding& clients = device.clients;
  set_first(kUtilization,
            device.uses_own_utilization ? device.own_utilization.get() : clients.percent(), {});
  set_first(kEncoder, device.own_encoder.get(), busiest_that_does("enc", clients));
  set_first(kDecoder, device.own_decoder.get(), busiest_that_does("dec", clients));
  if (device.idle_for) row.set_raw(metric("idle_seconds"), device.idle_for->count());
  if (!row.fields().empty()) rows.push_back(std::move(row));

  for (const auto& [code, xid] : sample.xids) {
    Row& xid_row = rows.emplace_back(Kind::DeviceXid);
    xid_row.label("gpu", sample.gpu).label("xid", std::to_string(code));
    xid_row.set_raw(metric("xids_total"), xid.count);
    xid_row.set_raw(metric("last_xid_unix_seconds"), xid.last_unix_seconds);
  }
  if (!clients.held()) return;
  for (const auto& [id, engine] : clients.engines()) {
    rows.push_back(engine_row(Row(Kind::GpuEngine).label("gpu", sample.gpu), id, engine));
  }
}

void DeviceLedger::report(std::vector<Row>& rows) {
  for (auto& [gpu, device] : devices_) {
    if (device.present) write(device, rows);
    device.fields.end_report();
    device.clients.end_report();
    device.own_utilization = device.own_encoder = device.own_decoder = {};
  }
}

}  // namespace gputally
