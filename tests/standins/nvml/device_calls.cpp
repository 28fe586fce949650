// The stand-in's calls that start the library, find GPUs, and tell of their health and events.

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include "gate.hpp"

using namespace gputally::nvml;
using namespace gputally::standin;

namespace {

/// A set receives the XIDs that come after its making, of the GPUs that were registered with it.
struct Subscription {
  std::atomic<std::size_t> next_xid = 0;
  std::atomic<std::uint64_t> gpus = 0;
};

template <typename Number>
Code copy_number(const Gpu& gpu, const char* key, Number* out) {
  if (!gpu.numbers.contains(key)) return Code::NotSupported;
  *out = static_cast<Number>(gpu.number(key));
  return Code::Success;
}

Code copy_text(const std::string& text, char* out, unsigned size) {
  if (text.empty()) return Code::NotSupported;
  if (text.size() >= size) return Code::InsufficientSize;
  std::memcpy(out, text.c_str(), text.size() + 1);
  return Code::Success;
}

template <typename Number>
Code give(Device device, const char* key, Number* out) {
  return on_device(device, key,
                   [&](const Scenario&, const Gpu& gpu) { return copy_number(gpu, key, out); });
}

Code give_text(Device device, const char* key, char* out, unsigned size) {
  return on_device(device, key, [&](const Scenario&, const Gpu& gpu) {
    return copy_text(gpu.text(key), out, size);
  });
}

template <typename Structure>
Code give_memory(Device device, Structure* out) {
  return on_device(device, "memory", [&](const Scenario&, const Gpu& gpu) {
    if (!gpu.numbers.contains("total")) return Code::NotSupported;
    out->total = gpu.number("total");
    out->used = gpu.number("used");
    out->free = out->total - out->used;
    return Code::Success;
  });
}

Code give_handle(const std::function<bool(std::size_t, const Gpu&)>& is_wanted, Device* out,
                 Code otherwise) {
  Device found = nullptr;
  const Code code = on_library("lookup", [&](const Scenario& scenario) {
    for (std::size_t index = 0; index < scenario.gpus.size(); ++index) {
      if (is_wanted(index, scenario.gpus[index])) found = handle_of(index);
    }
    return found != nullptr ? Code::Success : otherwise;
  });
  if (code != Code::Success) return code;
  return on_device(found, "handle", [&](const Scenario&, const Gpu&) {
    *out = found;
    return Code::Success;
  });
}

/// NVML takes a bus id in either case, with a domain of four digits or of eight.
bool is_same_address(const std::string& own, const char* asked) {
  return ::strcasecmp(own.c_str(), asked) == 0 ||
         ::strcasecmp(own.c_str(), (std::string("0000") + asked).c_str()) == 0;
}

Code next_event(Subscription& set, Event* out) {
  return on_library("wait", [&](const Scenario& scenario) {
    while (set.next_xid < scenario.xids.size()) {
      const Xid& xid = scenario.xids[set.next_xid++];
      if ((set.gpus >> xid.gpu & 1U) == 0) continue;
      *out = {handle_of(xid.gpu), kXidEvent, xid.code, kNoInstance, kNoInstance};
      return Code::Success;
    }
    return Code::Timeout;
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Code nvmlInit_v2() {
  return initialise();
}
Code nvmlInitWithFlags(unsigned /*flags*/) {
  return initialise();
}
Code nvmlShutdown() {
  return shut_down();
}

Code nvmlSystemGetDriverVersion(char* out, unsigned size) {
  return on_library("driver_version", [&](const Scenario& scenario) {
    return copy_text(scenario.text("driver_version"), out, size);
  });
}

Code nvmlDeviceGetCount_v2(unsigned* count) {
  return on_library("count", [&](const Scenario& scenario) {
    *count = static_cast<unsigned>(scenario.gpus.size());
    return Code::Success;
  });
}

Code nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* out) {
  return give_handle([&](std::size_t own, const Gpu&) { return own == index; }, out,
                     Code::InvalidArgument);
}

Code nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* out) {
  return give_handle(
      [&](std::size_t, const Gpu& gpu) { return is_same_address(gpu.text("pci"), address); }, out,
      Code::NotFound);
}

Code nvmlDeviceGetHandleByUUID(const char* uuid, Device* out) {
  return give_handle([&](std::size_t, const Gpu& gpu) { return gpu.text("uuid") == uuid; }, out,
                     Code::NotFound);
}

Code nvmlDeviceGetUUID(Device device, char* out, unsigned size) {
  return give_text(device, "uuid", out, size);
}
Code nvmlDeviceGetName(Device device, char* out, unsigned size) {
  return give_text(device, "name", out, size);
}
Code nvmlDeviceGetPciInfo_v3(Device device, PciInfo* out) {
  return give_text(device, "pci", out->bus_id.data(), sizeof(out->bus_id));
}
Code nvmlDeviceGetMinorNumber(Device device, unsigned* out) {
  return give(device, "minor", out);
}
Code nvmlDeviceGetPersistenceMode(Device device, int* out) {
  return give(device, "persistence", out);
}

Code nvmlDeviceGetDriverModel_v2(Device device, std::int32_t* current, std::int32_t* pending) {
  if (current == nullptr && pending == nullptr) return Code::InvalidArgument;
  const Code code = give(device, "driver_model", current != nullptr ? current : pending);
  if (code == Code::Success && current != nullptr && pending != nullptr) *pending = *current;
  return code;
}

Code nvmlDeviceGetTemperature(Device device, int /*sensor*/, unsigned* out) {
  return give(device, "celsius", out);
}
Code nvmlDeviceGetTemperatureV(Device device, Temperature* out) {
  if (out->version != version_word<Temperature>(1)) return Code::ArgumentVersionMismatch;
  return give(device, "celsius", &out->celsius);
}
Code nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* out) {
  return give(device, "limit", out);
}
Code nvmlDeviceGetCurrentClocksEventReasons(Device device, std::uint64_t* out) {
  return give(device, "reasons", out);
}
Code nvmlDeviceGetCurrentClocksThrottleReasons(Device device, std::uint64_t* out) {
  return give(device, "reasons", out);
}
Code nvmlDeviceGetClockInfo(Device device, int clock, unsigned* out) {
  return give(device, clock == kMemoryClock ? "memory_mhz" : "core_mhz", out);
}
Code nvmlDeviceGetTotalEccErrors(Device device, int type, int /*counter*/, std::uint64_t* out) {
  return give(device, type == kCorrectedErrors ? "corrected" : "uncorrected", out);
}

Code nvmlDeviceGetPowerUsage(Device device, unsigned* out) {
  return on_device(device, "milliwatts", [&](const Scenario& scenario, const Gpu& gpu) {
    if (!gpu.numbers.contains("milliwatts")) return Code::NotSupported;
    const Micros now = scenario.now();
    *out = static_cast<unsigned>(gpu.model.true_mean(&Load::milliwatts, now - 1, now));
    return Code::Success;
  });
}

Code nvmlDeviceGetTotalEnergyConsumption(Device device, std::uint64_t* out) {
  return on_device(device, "millijoules", [&](const Scenario& scenario, const Gpu& gpu) {
    if (!gpu.flag("counts_energy")) return copy_number(gpu, "millijoules", out);
    const double drawn = gpu.model.true_total(&Load::milliwatts, 0, scenario.now());
    *out = gpu.number("millijoules") + static_cast<std::uint64_t>(drawn + 1e-3);
    return Code::Success;
  });
}

Code nvmlDeviceGetMemoryInfo(Device device, Memory* out) {
  return give_memory(device, out);
}

Code nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  if (out->version != version_word<MemoryV2>(2)) return Code::ArgumentVersionMismatch;
  out->reserved = 0;
  return give_memory(device, out);
}

Code nvmlDeviceGetMigMode(Device device, unsigned* mode, unsigned* pending) {
  return on_device(device, "mig:mode", [&](const Scenario&, const Gpu& gpu) {
    if (mode == nullptr || pending == nullptr || gpu.is_instance) return Code::InvalidArgument;
    *mode = *pending = gpu.is_partitioned ? kMigEnabled : 0;
    return Code::Success;
  });
}

Code nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return on_device(device, "mig:count", [&](const Scenario&, const Gpu&) {
    *count = kMostInstances;
    return Code::Success;
  });
}

Code nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned slot, Device* out) {
  return on_device(device, "mig:handle", [&](const Scenario&, const Gpu& gpu) {
    if (slot >= kMostInstances) return Code::InvalidArgument;
    if (slot >= gpu.instances.size()) return Code::NotFound;
    *out = handle_of(index_of(device), slot + 1);
    return Code::Success;
  });
}

Code nvmlDeviceGetGpuInstanceId(Device device, unsigned* out) {
  return on_device(device, "mig:id",
                   [&](const Scenario&, const Gpu& gpu) { return copy_number(gpu, "id", out); });
}

Code nvmlDeviceGetAttributes_v2(Device device, Attributes* out) {
  return on_device(device, "mig:attributes", [&](const Scenario&, const Gpu& gpu) {
    if (!gpu.is_instance) return Code::NotSupported;
    const auto slices = static_cast<unsigned>(gpu.number("slices"));
    *out = {.multiprocessors = 16 * slices,
            .copy_engines = slices,
            .gpu_slices = slices,
            .compute_slices = slices,
            .memory_mib = gpu.number("total") >> 20U};
    return Code::Success;
  });
}

Code nvmlEventSetCreate(EventSet* out) {
  return on_library("event_set", [&](const Scenario& scenario) {
    *out = reinterpret_cast<EventSet>(new Subscription{scenario.xids.size()});
    return Code::Success;
  });
}

Code nvmlEventSetFree(EventSet set) {
  delete reinterpret_cast<Subscription*>(set);
  return Code::Success;
}

Code nvmlDeviceRegisterEvents(Device device, std::uint64_t mask, EventSet set) {
  return on_device(device, "events", [&](const Scenario&, const Gpu&) {
    if (set == nullptr) return Code::InvalidArgument;
    if ((mask & kXidEvent) != 0) {
      reinterpret_cast<Subscription*>(set)->gpus |= std::uint64_t{1} << index_of(device);
    }
    return Code::Success;
  });
}

Code nvmlEventSetWait_v2(EventSet set, Event* out, unsigned milliseconds) {
  using Clock = std::chrono::steady_clock;
  if (set == nullptr) return Code::InvalidArgument;
  const auto deadline = Clock::now() + std::chrono::milliseconds(milliseconds);
  while (true) {
    const Code code = next_event(*reinterpret_cast<Subscription*>(set), out);
    if (code != Code::Timeout || Clock::now() >= deadline) return code;
    std::this_thread::sleep_until(std::min(deadline, Clock::now() + std::chrono::milliseconds(50)));
  }
}
}
// NOLINTEND(readability-identifier-naming)
