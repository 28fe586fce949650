#include "core/gpu/nvml/child/field_readers.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/model/catalogue.hpp"
#include "core/support/text.hpp"

namespace gputally::nvml {
namespace {

constexpr std::int64_t kKilo = 1000;
constexpr std::int64_t kMega = 1000000;

/// Writes NVML's `00000000:3B:00.0` as sysfs does.
std::string pci_address(const PciInfo& pci) {
  std::string address =
      lower_case({pci.bus_id.data(), ::strnlen(pci.bus_id.data(), pci.bus_id.size())});
  while (address.find(':') > 4 && address.starts_with('0')) address.erase(0, 1);
  return address;
}

/// Asks for several fields in one call.
template <std::size_t kCount>
Code read_fields(GpuCalls& gpu, const std::array<FieldId, kCount>& ids,
                 std::array<std::optional<double>, kCount>& numbers) {
  std::array<FieldValue, kCount> fields{};
  for (std::size_t i = 0; i < kCount; ++i) {
    const bool of_links =
        ids.at(i) == FieldId::LinkSentKib || ids.at(i) == FieldId::LinkReceivedKib;
    fields.at(i) = {.id = ids.at(i), .scope = of_links ? kAllLinks : 0, .code = Code::NotSupported};
  }
  const Code code = gpu.call({"nvmlDeviceGetFieldValues"}, static_cast<int>(kCount), fields.data());
  bool any = false;
  for (std::size_t i = 0; code == Code::Success && i < kCount; ++i) {
    const FieldValue& field = fields.at(i);
    if (field.code == Code::Success) numbers.at(i) = to_number(field.type, field.value);
    any = any || !is_unsupported(field.code);
  }
  return code == Code::Success && !any ? Code::NotSupported : code;
}

void add_recovery(GpuCalls& gpu, Readings& readings) {
  using enum FieldId;
  std::array<std::optional<double>, 4> numbers;
  read_fields<4>(gpu, {RecoveryAction, RemapPending, RemappedCorrectable, RemappedUncorrectable},
                 numbers);
  const auto& [action, pending, correctable, uncorrectable] = numbers;
  // A row that waits to be remapped needs a reset, which drivers said before they advised actions.
  const bool advised =
      action > 0 && action != static_cast<double>(nvml::RecoveryAction::DrainPeerTraffic);
  if (action || pending) readings.set(metric("needs_reset"), advised || pending > 0 ? 1 : 0);
  if (!correctable && !uncorrectable) return;
  readings.set(metric("remapped_rows"),
               static_cast<std::int64_t>(correctable.value_or(0) + uncorrectable.value_or(0)));
}

void add_throttling(GpuCalls& gpu, Readings& readings) {
  std::uint64_t reasons = 0;
  if (!gpu.ask(
          {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"},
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

}  // namespace

DeviceSample read_identity(GpuCalls& gpu) {
  DeviceSample device{.gpu = gpu.text("nvmlDeviceGetUUID"),
                      .vendor = "nvidia",
                      .model = gpu.text("nvmlDeviceGetName"),
                      .driver = "nvidia",
                      .prefer_own_utilization = true};
  PciInfo pci{};
  if (gpu.ask({"nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2"}, &pci)) {
    device.pci_address = pci_address(pci);
  }
  if (unsigned minor = 0; gpu.ask({"nvmlDeviceGetMinorNumber"}, &minor)) {
    device.nvidia_minor = minor;
    device.node = "nvidia" + std::to_string(minor);
  }
  if (device.gpu.empty()) device.gpu = device.pci_address;
  return device;
}

void read_load(GpuCalls& gpu, Readings& readings) {
  readings.set(metric("power_watts"), gpu.number<unsigned>({"nvmlDeviceGetPowerUsage"}, kKilo));
  readings.set(metric("energy_joules_total"),
               gpu.number<std::uint64_t>({"nvmlDeviceGetTotalEnergyConsumption"}, kKilo));
  MemoryV2 memory{.version = version_word<MemoryV2>(2)};
  if (!gpu.ask({"nvmlDeviceGetMemoryInfo_v2"}, &memory)) {
    Memory older{};
    if (!gpu.ask({"nvmlDeviceGetMemoryInfo"}, &older)) return;
    memory = {.total = older.total, .used = older.used};
  }
  readings.set(metric("memory_total_bytes"), GpuCalls::scaled(memory.total, 1));
  readings.set(metric("memory_dedicated_bytes"), GpuCalls::scaled(memory.used, 1));
}

Readings read_health(GpuCalls& gpu) {
  Readings readings;
  Temperature temperature{.version = version_word<Temperature>(1), .sensor = kCoreSensor};
  readings.set(metric("temperature_celsius"),
               gpu.ask({"nvmlDeviceGetTemperatureV"}, &temperature)
                   ? temperature.celsius * kKilo
                   : gpu.number<unsigned>({"nvmlDeviceGetTemperature"}, kKilo, kCoreSensor));
  readings.set(metric("power_limit_watts"),
               gpu.number<unsigned>({"nvmlDeviceGetEnforcedPowerLimit"}, kKilo));
  readings.set(metric("clock_core_hertz"),
               gpu.number<unsigned>({"nvmlDeviceGetClockInfo"}, kMega, kGraphicsClock));
  readings.set(metric("clock_memory_hertz"),
               gpu.number<unsigned>({"nvmlDeviceGetClockInfo"}, kMega, kMemoryClock));
  for (const auto& [id, type] : {std::pair(metric("ecc_corrected_total"), kCorrectedErrors),
                                 std::pair(metric("ecc_uncorrected_total"), kUncorrectedErrors)}) {
    readings.set(
        id, gpu.number<std::uint64_t>({"nvmlDeviceGetTotalEccErrors"}, 1, type, kSinceDriverLoad));
  }
  add_throttling(gpu, readings);
  add_recovery(gpu, readings);
  return readings;
}

TrafficReader::Rates TrafficReader::read(GpuCalls& gpu, Nanos now) {
  using enum FieldId;
  if (unsupported_) return {};
  decltype(last_) counts;
  unsupported_ = is_unsupported(read_fields<4>(
      gpu, {PcieSentBytes, PcieReceivedBytes, LinkSentKib, LinkReceivedKib}, counts));
  const auto before = std::exchange(last_, counts);
  const double seconds = to_seconds(now - std::exchange(last_at_, now));
  const auto rate = [&](std::size_t first, double unit) -> std::optional<double> {
    constexpr double kWrap = 4294967296.0;
    double sum = 0;
    for (const std::size_t i : {first, first + 1}) {
      if (!before.at(i) || !counts.at(i) || seconds <= 0) return std::nullopt;
      // The PCIe counters have 32 bits, so heavy traffic reads too low.
      const double growth = *counts.at(i) - *before.at(i);
      if (growth < 0 && (first != 0 || *before.at(i) >= kWrap)) return std::nullopt;
      sum += growth < 0 ? growth + kWrap : growth;
    }
    return std::min(sum * unit / seconds, 1e15);
  };
  return {rate(0, 1), rate(2, 1024)};
}

}  // namespace gputally::nvml
