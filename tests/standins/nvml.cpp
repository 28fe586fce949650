// A stand-in for libnvidia-ml.so.1. Each call plays the JSON file that NVML_SCENARIO names, which a
// test may replace at any time. harness/nvml.py writes it, and describes its keys.

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/gpu/nvml/api.hpp"

using namespace gputally::nvml;

namespace {

using Json = nlohmann::json;

constexpr std::uintptr_t kMigSlots = 8;

int open_node = -1;
std::size_t events_sent = 0;

std::string scenario_path() {
  return std::getenv("NVML_SCENARIO");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
}

Json scenario() {
  return Json::parse(std::ifstream(scenario_path()));
}

std::uint64_t now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

void record(const std::string& call) {
  std::ofstream(scenario_path() + ".calls", std::ios::app | std::ios::binary) << call << '\n';
}

/// Slot 0 is the GPU itself, and the others its MIG instances.
Device handle_of(std::uintptr_t index, std::uintptr_t slot) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
  return reinterpret_cast<Device>((index + 1) * kMigSlots + slot);
}

/// Runs `answer` on the device's part of the scenario, unless that says to fail.
template <typename Answer>
Code on_device(Device device, const std::string& call, Answer answer) {
  const auto number = reinterpret_cast<std::uintptr_t>(device);
  Json whole = scenario();
  const Json* gpu = &whole["gpus"].at(number / kMigSlots - 1);
  record(call + ' ' + gpu->at("uuid").get<std::string>());
  while (scenario().value("hang", "") == call)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (open_node < 0 || whole.value("init", 0) != 0) return Code::Uninitialized;
  const int code = gpu->value("code", gpu->value("codes", Json::object()).value(call, 0));
  if (code != 0) return static_cast<Code>(code);
  if (number % kMigSlots != 0) gpu = &gpu->at("mig").at(number % kMigSlots - 1);
  return answer(*gpu);
}

template <typename Number>
Code give(Device device, const char* key, Number* out) {
  return on_device(device, key, [&](const Json& gpu) {
    if (!gpu.contains(key)) return Code::NotSupported;
    *out = gpu[key].get<Number>();
    return Code::Success;
  });
}

Code give_text(Device device, const char* key, char* out, unsigned size) {
  std::string text;
  const Code code = give(device, key, &text);
  std::strncpy(out, text.c_str(), size - 1);
  return code;
}

Code give_list(Device device, const char* key, int version, unsigned* count, unsigned char* out) {
  const Json whole = scenario();
  if (version == whole.value("missing_list_version", 0)) return Code::FunctionNotFound;
  const std::size_t stride = whole.value("stride", version == 1 ? 16U : 24U);
  return on_device(device, key, [&](const Json& gpu) {
    const Json list = gpu.value(key, Json::array());
    if (std::exchange(*count, static_cast<unsigned>(list.size())) < list.size())
      return Code::InsufficientSize;
    for (const Json& process : list) {
      const std::array<std::uint64_t, 4> entry{process[0], process[1], ~std::uint64_t{0}, 0};
      std::memcpy(out, entry.data(), stride);
      out += stride;
    }
    return Code::Success;
  });
}

/// Six samples a second of each `use`, from a buffer 12 s deep, and any `garbage` among them.
std::vector<ProcessSample> samples_of(const Json& gpu, std::uint64_t since) {
  constexpr std::uint64_t kPeriod = 166667;
  const std::uint64_t end = now();
  std::vector<ProcessSample> samples;
  for (const Json& use : gpu.value("use", Json::array())) {
    const std::uint64_t first =
        std::max({since, end - 12000000, use.value("from", std::uint64_t{0})});
    const std::uint64_t last = std::min(end, use.value("until", end));
    for (std::uint64_t time = last / kPeriod * kPeriod; time > first; time -= kPeriod) {
      samples.push_back({use["pid"], time, use.value("sm", 0U), 0, use.value("encoder", 0U), 0});
    }
  }
  for (const Json& bad : gpu.value("garbage", Json::array())) {
    samples.insert(samples.begin(),
                   {bad["pid"], end + bad.value("ahead", std::uint64_t{0}), bad["sm"], 0, 0, 0});
  }
  return samples;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Code nvmlInit_v2() {
  record("init");
  const Json whole = scenario();
  if (whole.contains("banner")) {
    std::puts(whole["banner"].get<std::string>().c_str());
    std::fflush(stdout);
  }
  if (const int code = whole.value("init", 0)) return static_cast<Code>(code);
  open_node = ::open((scenario_path() + ".node").c_str(), O_RDONLY | O_CREAT, 0644);
  return Code::Success;
}

Code nvmlShutdown() {
  record("shutdown");
  ::close(std::exchange(open_node, -1));
  return Code::Success;
}

Code nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(scenario()["gpus"].size());
  return Code::Success;
}

Code nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  *device = handle_of(index, 0);
  return on_device(*device, "handle", [](const Json&) { return Code::Success; });
}

Code nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* device) {
  const Json gpus = scenario()["gpus"];
  for (unsigned index = 0; index < gpus.size(); ++index) {
    if (::strcasecmp(gpus[index]["pci"].get<std::string>().substr(4).c_str(), address) == 0) {
      return nvmlDeviceGetHandleByIndex_v2(index, device);
    }
  }
  return Code::NotFound;
}

Code nvmlDeviceGetUUID(Device device, char* out, unsigned size) {
  return give_text(device, "uuid", out, size);
}
Code nvmlDeviceGetName(Device device, char* out, unsigned size) {
  return give_text(device, "name", out, size);
}
Code nvmlDeviceGetPciInfo_v3(Device device, PciInfo* out) {
  return give_text(device, "pci", out->bus_id.data(), 32);
}
Code nvmlDeviceGetMinorNumber(Device device, unsigned* out) {
  return give(device, "minor", out);
}
Code nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  return give(device, "utilization", &out->gpu);
}
Code nvmlDeviceGetEncoderUtilization(Device device, unsigned* out, unsigned* /*period*/) {
  return give(device, "encoder", out);
}
Code nvmlDeviceGetDecoderUtilization(Device device, unsigned* out, unsigned* /*period*/) {
  return give(device, "decoder", out);
}
Code nvmlDeviceGetTemperature(Device device, int /*sensor*/, unsigned* out) {
  return give(device, "celsius", out);
}
Code nvmlDeviceGetTemperatureV(Device device, Temperature* out) {
  return give(device, "celsius", &out->celsius);
}
Code nvmlDeviceGetPowerUsage(Device device, unsigned* out) {
  return give(device, "milliwatts", out);
}
Code nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* out) {
  return give(device, "limit", out);
}
Code nvmlDeviceGetTotalEnergyConsumption(Device device, std::uint64_t* out) {
  return give(device, "millijoules", out);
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

Code nvmlDeviceGetMemoryInfo(Device device, Memory* out) {
  give(device, "total", &out->total);
  return give(device, "used", &out->used);
}

Code nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  if (out->version != 0x02000028) return Code::Unknown;
  give(device, "total", &out->total);
  return give(device, "used", &out->used);
}

#define LIST(name, key)                                                                            \
  Code nvmlDeviceGet##name##RunningProcesses(Device device, unsigned* count, unsigned char* out) { \
    return give_list(device, key, 1, count, out);                                                  \
  }                                                                                                \
  Code nvmlDeviceGet##name##RunningProcesses_v2(Device device, unsigned* count,                    \
                                                unsigned char* out) {                              \
    return give_list(device, key, 2, count, out);                                                  \
  }                                                                                                \
  Code nvmlDeviceGet##name##RunningProcesses_v3(Device device, unsigned* count,                    \
                                                unsigned char* out) {                              \
    return give_list(device, key, 3, count, out);                                                  \
  }
LIST(Compute, "compute")
LIST(Graphics, "graphics")
LIST(MPSCompute, "mps")

Code nvmlDeviceGetProcessUtilization(Device device, ProcessSample* out, unsigned* count,
                                     std::uint64_t since) {
  return on_device(device, "samples", [&](const Json& gpu) {
    const std::vector<ProcessSample> samples = samples_of(gpu, since);
    const unsigned wanted =
        std::max(gpu.value("wants_room", 100U), static_cast<unsigned>(samples.size()));
    if (*count < wanted) {
      *count = wanted;
      return Code::InsufficientSize;
    }
    *count = static_cast<unsigned>(samples.size());
    std::ranges::copy(samples, out);
    return samples.empty() ? Code::NotFound : Code::Success;
  });
}

Code nvmlDeviceGetMigMode(Device device, unsigned* mode, unsigned* /*pending*/) {
  return on_device(device, "mig", [&](const Json& gpu) {
    *mode = gpu.contains("mig") ? kMigEnabled : 0;
    return Code::Success;
  });
}

Code nvmlDeviceGetMaxMigDeviceCount(Device /*device*/, unsigned* count) {
  *count = kMigSlots - 1;
  return Code::Success;
}

Code nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned slot, Device* instance) {
  *instance = handle_of(reinterpret_cast<std::uintptr_t>(device) / kMigSlots - 1, slot + 1);
  return on_device(device, "mig", [&](const Json& gpu) {
    return slot < gpu["mig"].size() ? Code::Success : Code::NotFound;
  });
}

Code nvmlEventSetCreate(EventSet* set) {
  *set = reinterpret_cast<EventSet>(&events_sent);
  events_sent = scenario().value("xids", Json::array()).size();
  return Code::Success;
}

Code nvmlEventSetFree(EventSet /*set*/) {
  return Code::Success;
}

Code nvmlDeviceRegisterEvents(Device device, std::uint64_t /*mask*/, EventSet /*set*/) {
  return on_device(device, "events", [](const Json&) { return Code::Success; });
}

Code nvmlEventSetWait_v2(EventSet /*set*/, Event* event, unsigned /*milliseconds*/) {
  const Json xids = scenario().value("xids", Json::array());
  if (events_sent >= xids.size()) return Code::Timeout;
  const Json& next = xids[events_sent++];
  *event = {handle_of(next[0], 0), kXidEvent, next[1]};
  return Code::Success;
}
}
// NOLINTEND(readability-identifier-naming)
