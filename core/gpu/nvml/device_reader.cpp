#include "core/gpu/nvml/device_reader.hpp"

#include <cstring>

#include "core/support/text.hpp"

namespace gputally::nvml {
namespace {

constexpr std::int64_t kKilo = 1000;
constexpr std::int64_t kMega = 1000000;
constexpr std::int64_t kFullPercent = 100 * kKilo;
/// A GPU that works this hard has some process to thank for it.
constexpr std::int64_t kPlainlyBusy = 5 * kKilo;
constexpr std::uint64_t kMostNumber = std::uint64_t{1} << 52U;
constexpr unsigned kMostMigInstances = 64;

std::optional<std::int64_t> scaled(std::uint64_t value, std::int64_t factor) {
  if (value >= kMostNumber) return std::nullopt;  // All ones means "not available".
  return static_cast<std::int64_t>(value) * factor;
}

std::optional<std::int64_t> percent(unsigned value) {
  const auto steps = scaled(value, kKilo);
  return steps <= kFullPercent ? steps : std::nullopt;
}

/// NVML's `00000000:3B:00.0` as sysfs writes it.
std::string pci_address(const PciInfo& pci) {
  std::string address =
      lower_case({pci.bus_id.data(), ::strnlen(pci.bus_id.data(), pci.bus_id.size())});
  while (address.find(':') > 4 && address.starts_with('0')) address.erase(0, 1);
  return address;
}

}  // namespace

template <typename... Arguments>
bool DeviceReader::ask(std::initializer_list<const char*> names, Arguments... arguments) {
  if (lost_) return false;
  const Code code = library_.call(names, handle_, arguments...);
  answered_ = answered_ || code == Code::Success;
  lost_ = code == Code::GpuIsLost || code == Code::ResetRequired;
  needs_restart_ = needs_restart_ || code == Code::Uninitialized || code == Code::DriverNotLoaded ||
                   code == Code::VersionMismatch;
  return code == Code::Success;
}

template <typename Number, typename... Arguments>
std::optional<std::int64_t> DeviceReader::number(std::initializer_list<const char*> names,
                                                 std::int64_t factor, Arguments... arguments) {
  Number value = 0;
  return ask(names, arguments..., &value) ? scaled(value, factor) : std::nullopt;
}

std::string DeviceReader::text(const char* name) {
  std::array<char, kTextSize + 1> buffer{};
  return ask({name}, buffer.data(), kTextSize) ? buffer.data() : "";
}

DeviceSample DeviceReader::identify() {
  DeviceSample device{.gpu = text("nvmlDeviceGetUUID"),
                      .vendor = "nvidia",
                      .model = text("nvmlDeviceGetName"),
                      .driver = "nvidia",
                      .prefer_own_utilization = true};
  PciInfo pci{};
  if (ask({"nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2"}, &pci)) {
    device.pci_address = pci_address(pci);
  }
  unsigned minor = 0;
  if (ask({"nvmlDeviceGetMinorNumber"}, &minor)) device.nvidia_minor = minor;
  if (device.gpu.empty()) device.gpu = device.pci_address;
  return device;
}

void DeviceReader::read_load(Readings& readings) {
  Utilization rates{};
  if (ask({"nvmlDeviceGetUtilizationRates"}, &rates)) {
    readings.set(metric("utilization_percent"), percent(rates.gpu));
  }
  unsigned busy = 0;
  unsigned period = 0;
  if (ask({"nvmlDeviceGetEncoderUtilization"}, &busy, &period)) {
    readings.set(metric("encoder_percent"), percent(busy));
  }
  if (ask({"nvmlDeviceGetDecoderUtilization"}, &busy, &period)) {
    readings.set(metric("decoder_percent"), percent(busy));
  }
  MemoryV2 memory{.version = version_word<MemoryV2>(2)};
  Memory older{};
  if (!ask({"nvmlDeviceGetMemoryInfo_v2"}, &memory)) {
    if (!ask({"nvmlDeviceGetMemoryInfo"}, &older)) return;
    memory = {.total = older.total, .used = older.used};
  }
  readings.set(metric("memory_total_bytes"), scaled(memory.total, 1));
  readings.set(metric("memory_dedicated_bytes"), scaled(memory.used, 1));
}

void DeviceReader::read_health(Readings& readings) {
  Temperature temperature{.version = version_word<Temperature>(1), .sensor = kCoreSensor};
  readings.set(metric("temperature_celsius"),
               ask({"nvmlDeviceGetTemperatureV"}, &temperature)
                   ? temperature.celsius * kKilo
                   : number<unsigned>({"nvmlDeviceGetTemperature"}, kKilo, kCoreSensor));
  readings.set(metric("power_watts"), number<unsigned>({"nvmlDeviceGetPowerUsage"}, kKilo));
  readings.set(metric("power_limit_watts"),
               number<unsigned>({"nvmlDeviceGetEnforcedPowerLimit"}, kKilo));
  readings.set(metric("energy_joules_total"),
               number<std::uint64_t>({"nvmlDeviceGetTotalEnergyConsumption"}, kKilo));
  readings.set(metric("clock_core_hertz"),
               number<unsigned>({"nvmlDeviceGetClockInfo"}, kMega, kGraphicsClock));
  readings.set(metric("clock_memory_hertz"),
               number<unsigned>({"nvmlDeviceGetClockInfo"}, kMega, kMemoryClock));
  for (const auto& [id, type] : {std::pair(metric("ecc_corrected_total"), kCorrectedErrors),
                                 std::pair(metric("ecc_uncorrected_total"), kUncorrectedErrors)}) {
    readings.set(id,
                 number<std::uint64_t>({"nvmlDeviceGetTotalEccErrors"}, 1, type, kSinceDriverLoad));
  }
  std::uint64_t reasons = 0;
  if (!ask({"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"},
           &reasons)) {
    return;
  }
  for (const auto& [id, mask] : {std::pair(metric("throttle_power"), kPowerReasons),
                                 std::pair(metric("throttle_thermal"), kThermalReasons),
                                 std::pair(metric("throttle_hardware"), kHardwareReasons),
                                 std::pair(metric("throttle_setting"), kSettingReasons)}) {
    readings.set(id, (reasons & mask) != 0 ? 1 : 0);
  }
}

std::optional<ProcessList> DeviceReader::mig_processes() {
  unsigned mode = 0;
  unsigned pending = 0;
  if (!ask({"nvmlDeviceGetMigMode"}, &mode, &pending) || mode != kMigEnabled) return std::nullopt;
  ProcessList all;
  unsigned slots = 0;
  ask({"nvmlDeviceGetMaxMigDeviceCount"}, &slots);
  // The handles go stale when the GPU is divided anew, so none is kept.
  for (unsigned slot = 0; slot < std::min(slots, kMostMigInstances); ++slot) {
    Device instance = nullptr;
    if (!ask({"nvmlDeviceGetMigDeviceHandleByIndex"}, slot, &instance)) continue;
    const ProcessList list = list_processes(library_, instance);
    all.complete = all.complete || list.complete;
    all.rejected += list.rejected;
    for (const auto& [pid, bytes] : list.bytes_by_pid) {
      auto& sum = all.bytes_by_pid[pid];
      if (bytes) sum = sum.value_or(0) + *bytes;
    }
  }
  return all.complete ? all : list_processes(library_, handle_);
}

bool DeviceReader::read_device(DeviceSample& device) {
  answered_ = lost_ = false;
  read_load(device.readings);
  read_health(device.readings);
  if (lost_ || needs_restart_) {
    device.readings.clear();
    if (lost_) device.readings.set(metric("up"), 0);
    return false;
  }
  device.readings.set(metric("up"), answered_ ? 1 : 0);
  return answered_;
}

void DeviceReader::read_clients(DeviceSample& device, Nanos now, Reading& reading) {
  const auto mig = mig_processes();
  const ProcessList processes = mig ? *mig : list_processes(library_, handle_);
  device.lists_clients = processes.complete;
  const bool busy = device.readings.get(metric("utilization_percent")) >= kPlainlyBusy;
  const auto window =
      mig ? UseSampler::Window{} : sampler_.read(library_, handle_, processes, busy, now);
  reading.rejected += processes.rejected + window.rejected;
  for (const auto& [pid, bytes] : processes.bytes_by_pid) {
    ClientSample& client =
        reading.clients.emplace_back(ClientSample{device.gpu, std::to_string(pid), pid});
    client.memory.set(metric("memory_dedicated_bytes"), bytes);
    const auto sampled = window.by_pid.find(pid);
    const Use use = sampled != window.by_pid.end() ? sampled->second : Use{};
    const bool working = use.sm + use.encoder + use.decoder > 0;
    client.measured = working || (window.trusted && !processes.has_mps_clients);
    if (!client.measured) continue;
    client.engines = {{.name = "sm", .type = "sm", .share = use.sm},
                      {.name = "encoder", .type = "encoder", .share = use.encoder},
                      {.name = "decoder", .type = "decoder", .share = use.decoder}};
  }
}

}  // namespace gputally::nvml
