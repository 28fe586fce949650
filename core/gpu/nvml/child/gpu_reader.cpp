#include "core/gpu/nvml/child/gpu_reader.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/gpu/sensor_limits.hpp"

namespace gputally::nvml {
namespace {

constexpr unsigned kMostMigInstances = 64;

/// Health takes no more than a twentieth of a GPU's time, within these bounds.
constexpr int kHealthPeriodPerCost = 20;
constexpr Nanos kShortestHealthPeriod = std::chrono::seconds(3);
constexpr Nanos kLongestHealthPeriod = std::chrono::seconds(30);

void set_percent(Metric id, std::optional<double> share, Readings& readings) {
  if (share) readings.set(id, std::llround(*share * 100000));
}

void set_counters(const GpmWindow& counters, Readings& readings) {
  set_percent(metric("sm_active_percent"), counters.sm, readings);
  set_percent(metric("tensor_active_percent"), counters.tensor, readings);
  set_percent(metric("dram_active_percent"), counters.dram, readings);
  for (const auto& [id, rate] : {std::pair(metric("pcie_bytes_s"), counters.pcie_bytes_s),
                                 std::pair(metric("link_bytes_s"), counters.link_bytes_s)}) {
    if (rate) readings.set(id, std::llround(std::min(*rate, 1e15) * 1000));
  }
}

void set_engines(const DeviceUse& use, Readings& readings) {
  for (const auto& [id, type] : {std::pair(metric("utilization_percent"), "sm"),
                                 std::pair(metric("memory_activity_percent"), kMemoryEngine),
                                 std::pair(metric("encoder_percent"), "encoder"),
                                 std::pair(metric("decoder_percent"), "decoder")}) {
    if (const auto share = use.shares.find(type); share != use.shares.end())
      set_percent(id, share->second, readings);
  }
}

/// Adds what GPM and the byte counters show. GPM is never quite 0, so its traces are left out.
void add_to_use(const GpmWindow& counters, bool with_engines, DeviceUse& use) {
  use.sm_active = counters.sm;
  if (counters.pcie_bytes_s || counters.link_bytes_s) {
    use.traffic_bytes_s = counters.pcie_bytes_s.value_or(0) + counters.link_bytes_s.value_or(0);
  }
  if (!with_engines || !counters.graphics) return;
  const auto raise = [&](const char* type, std::optional<double> share, double trace) {
    if (share) use.shares[type] = std::max(use.shares[type], *share >= trace ? *share : 0);
  };
  raise("sm", counters.graphics, 0.001);
  raise(kMemoryEngine, counters.dram, 0.005);
  raise("decoder", counters.video, 0.001);
  use.whole_window = true;
}

/// Why the use of a GPU's processes cannot be told, given the code of the call that would tell it.
Health unmeasured(Code code, const std::string& what, const std::string& consequence) {
  if (is_refusal(code)) {
    return {Status::Denied, Cause::DeviceAccess,
            "the driver refuses to " + what + ", so " + consequence +
                ": grant this user and its cgroup access to /dev/nvidia* and /dev/nvidia-caps"};
  }
  if (is_unsupported(code)) {
    return {Status::Ok, Cause::UseUnsupported, "the driver cannot " + what + ", so " + consequence};
  }
  return {Status::Failed, Cause::DriverError,
          "the driver fails to " + what + " (code " + std::to_string(static_cast<int>(code)) +
              "), so " + consequence};
}

bool is_in_mig_mode(GpuCalls& gpu, bool before) {
  unsigned mode = 0;
  unsigned pending = 0;
  return gpu.ask({"nvmlDeviceGetMigMode"}, &mode, &pending) ? mode == kMigEnabled : before;
}

Health unlisted(Code code) {
  return unmeasured(code, "list a GPU's processes", "their memory and use are unknown");
}

}  // namespace

bool GpuReader::identify(GpuCalls& gpu) {
  identity_ = read_identity(gpu);
  GpmSupport support{.version = kGpmVersion};
  has_gpm_ = gpu.ask({"nvmlGpmQueryDeviceSupport"}, &support) && support.supported != 0;
  DriverModel model{};
  DriverModel pending{};
  is_wddm_ =
      leaves_wddm_to_counters_ &&
      gpu.ask({"nvmlDeviceGetDriverModel_v2", "nvmlDeviceGetDriverModel"}, &model, &pending) &&
      model == DriverModel::Wddm;
  uses_mig_ = is_in_mig_mode(gpu, false);
  return !identity_.gpu.empty();
}

void GpuReader::add_counters(GpuCalls& gpu, DeviceUse& use) {
  if (has_gpm_) {
    last_counters_ = gpm_.read(gpu, clock_()).value_or(GpmWindow{});
  } else {
    const TrafficReader::Rates rates = traffic_.read(gpu, clock_());
    last_counters_ = {.pcie_bytes_s = rates.pcie_bytes_s, .link_bytes_s = rates.link_bytes_s};
  }
  add_to_use(last_counters_, !use.whole_window, use);
}

void GpuReader::read_whole(GpuCalls& gpu, Round& round) {
  DeviceSample& device = round.device;
  const ProcessList list = list_processes(gpu);
  round.rejected += list.rejected;
  device.lists_clients = list.code == Code::Success;
  if (!device.lists_clients) round.health = unlisted(list.code);
  // Without the list, nobody could be given the window's use. The next round will have both.
  device.unread = round.health.status == Status::Failed;
  const auto window = device.unread ? std::nullopt : use_.read(gpu, clock_());
  if (!device.unread) round.clients = to_clients(device.gpu, list, window ? &*window : nullptr);
  if (!window) return;

  round.rejected += window->rejected;
  if (window->device.until != last_use_.until) add_counters(gpu, last_use_ = window->device);
  device.use = last_use_;
  device.use->has_unlisted_work = std::ranges::any_of(window->by_pid, [&](const auto& record) {
    return !list.by_pid.contains(record.first) && std::ranges::max(record.second) > 0;
  });
  set_engines(last_use_, device.readings);
  set_counters(last_counters_, device.readings);
  if (!device.lists_clients) return;
  if (window->names != Code::Success) {
    round.health = unmeasured(window->names, "tell each process's use",
                              "the holders of a busy shared GPU are `unknown`");
  } else if (last_use_.shares.empty()) {
    round.health =
        unmeasured(Code::NotSupported, "tell a GPU's own use", "a silent holder is `unknown`");
  }
}

void GpuReader::read_instances(GpuCalls& gpu, Round& round) {
  DeviceSample& device = round.device;
  unsigned slots = 0;
  device.lists_clients = gpu.ask({"nvmlDeviceGetMaxMigDeviceCount"}, &slots);
  std::set<unsigned> ids;
  // The handles go stale when the GPU is divided anew, so none is kept.
  for (unsigned slot = 0; slot < std::min(slots, kMostMigInstances); ++slot) {
    Device handle = nullptr;
    Code code = gpu.call({"nvmlDeviceGetMigDeviceHandleByIndex"}, slot, &handle);
    if (code == Code::NotFound) continue;
    GpuCalls instance(library_, handle);
    const ProcessList list =
        code == Code::Success ? list_processes(instance) : ProcessList{.code = code};
    round.rejected += list.rejected;
    if (list.code != Code::Success) {
      device.lists_clients = false;
      round.health = unlisted(list.code);
      continue;
    }
    unsigned id = kMostMigInstances + slot;
    const bool has_id = instance.ask({"nvmlDeviceGetGpuInstanceId"}, &id);
    const std::string name = std::to_string(id);
    for (ClientSample& client : to_clients(device.gpu, list, nullptr)) {
      client.id += " in " + std::to_string(slot);
      client.partition = name;
      round.clients.push_back(std::move(client));
    }
    // Several compute instances may share a GPU instance, which is what GPM measures.
    if (ids.insert(id).second) {
      Attributes made_of{};
      instance.ask({"nvmlDeviceGetAttributes_v2"}, &made_of);
      device.partitions.push_back(
          {.id = name,
           .slice = std::clamp(made_of.gpu_slices, 1U, slots) / static_cast<double>(slots)});
      if (has_id && has_gpm_) instance_gpms_.try_emplace(id, library_, id);
    }
    std::ranges::find(device.partitions, name, &PartitionSample::id)
        ->uuids.push_back(instance.text("nvmlDeviceGetUUID"));
  }
  device.unread = !device.lists_clients && round.health.status != Status::Denied;
  std::erase_if(instance_gpms_, [&](const auto& entry) { return !ids.contains(entry.first); });
}

void GpuReader::measure_instances(GpuCalls& gpu, Round& round) {
  DeviceSample& device = round.device;
  Code code = has_gpm_ ? Code::Success : Code::NotSupported;
  GpmWindow whole{.from = Nanos::min()};
  std::size_t measured = 0;
  for (auto& [id, gpm] : instance_gpms_) {
    const auto counters = gpm.read(gpu, clock_());
    if (gpm.code() != Code::Success) code = gpm.code();
    if (!counters || !counters->graphics) continue;
    PartitionSample& partition =
        *std::ranges::find(device.partitions, std::to_string(id), &PartitionSample::id);
    partition.use = {.from = counters->from, .until = counters->until, .sampled = true};
    add_to_use(*counters, true, *partition.use);
    ++measured;
    // The whole GPU's figures are its instances', each weighed by its slice.
    whole.from = std::max(whole.from, counters->from);
    whole.until = std::max(whole.until, counters->until);
    for (const auto share : {&GpmWindow::graphics, &GpmWindow::sm, &GpmWindow::tensor,
                             &GpmWindow::dram, &GpmWindow::video}) {
      if (const auto part = (*counters).*share)
        whole.*share = (whole.*share).value_or(0) + *part * partition.slice;
    }
  }
  if (code != Code::Success && round.health.cause == Cause::None) {
    round.health = unmeasured(code, "measure MIG instances", "their holders are `unknown`");
  }
  if (measured == 0 || measured < device.partitions.size() || !device.lists_clients) return;
  device.use = {.from = whole.from, .until = whole.until, .sampled = true};
  add_to_use(whole, true, *device.use);
  set_percent(metric("utilization_percent"), device.use->shares["sm"], device.readings);
  set_counters(whole, device.readings);
}

void GpuReader::add_health(GpuCalls& gpu, Round& round) {
  if (const Nanos began = clock_(); began >= next_health_) {
    health_ = read_health(gpu);
    // A GPU refuses the calls for its ring while it is divided, and those refusals are remembered.
    const bool used_mig = std::exchange(uses_mig_, is_in_mig_mode(gpu, uses_mig_));
    if (used_mig != uses_mig_) use_ = {};
    const Nanos period = (clock_() - began) * kHealthPeriodPerCost;
    next_health_ = began + std::clamp(period, kShortestHealthPeriod, kLongestHealthPeriod);
  }
  for (const auto& [id, value] : health_) round.device.readings.set(id, value);
  round.rejected += drop_impossible_sensors(round.device.readings);
}

Round GpuReader::read() {
  const Nanos began = clock_();
  GpuCalls gpu(library_, handle_);
  Round round;
  if (!identity_.gpu.empty() || identify(gpu)) {
    round.device = identity_;
    if (uses_mig_) {
      read_instances(gpu, round);
      measure_instances(gpu, round);
    } else if (!is_wddm_) {
      read_whole(gpu, round);
    }
    read_load(gpu, round.device.readings);
    round.device.read_at = clock_();
    add_health(gpu, round);
  }
  if (gpu.lost() || gpu.needs_restart()) {
    round = {.device = identity_, .lost = gpu.lost(), .needs_restart = gpu.needs_restart()};
    round.device.unread = true;
    next_health_ = {};
  }
  if (gpu.needs_restart()) {
    round.health = {Status::Failed, Cause::DriverError,
                    "NVML has lost the NVIDIA driver; gputally keeps trying"};
  } else if (gpu.lost() || gpu.answered()) {
    round.device.readings.set(metric("up"), gpu.lost() ? 0 : 1);
  }
  if (gpu.needs_reset()) round.device.readings.set(metric("needs_reset"), 1);
  round.duration = clock_() - began;
  return round;
}

}  // namespace gputally::nvml
