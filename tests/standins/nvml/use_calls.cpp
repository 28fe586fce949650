// The stand-in's calls that list a GPU's processes and read the driver's ring of ticks.

#include <cstring>

#include "gate.hpp"

using namespace gputally::nvml;
using namespace gputally::standin;

namespace {

/// The library asks for this much room whatever the load.
constexpr std::uint64_t kUsualRoom = 100;
/// What the bytes of a Value hold beyond its type.
constexpr std::uint64_t kStaleUpperHalf = std::uint64_t{0xA5A5A5A5} << 32U;

/// The driver keeps no ring for a partitioned GPU.
Code on_ring(Device device, const std::string& call,
             const std::function<Code(const Gpu&, Micros now)>& answer) {
  return on_device(device, call, [&](const Scenario& scenario, const Gpu& gpu) {
    return gpu.uses_mig() ? Code::NotSupported : answer(gpu, scenario.now());
  });
}

Code give_present(Device device, const char* call, Figure engine, unsigned* out, unsigned* period) {
  return on_ring(device, call, [&](const Gpu& gpu, Micros now) {
    if (out == nullptr || period == nullptr) return Code::InvalidArgument;
    *out = gpu.model.present_percent(engine, now);
    *period = static_cast<unsigned>(kTick * gpu.model.utilization_ticks);
    return Code::Success;
  });
}

Code give_list(Device device, const char* key, unsigned version, unsigned* count,
               unsigned char* out) {
  if (version == current_scenario()->number("missing_list_version")) return Code::FunctionNotFound;
  return on_device(device, key, [&](const Scenario& scenario, const Gpu& gpu) {
    const std::size_t stride = scenario.number("stride", version == 1 ? 16 : 24);
    const std::vector<Holder>& holders = gpu.lists.at(key);
    const unsigned room = *count;
    *count = static_cast<unsigned>(holders.size());
    if (room < *count) return Code::InsufficientSize;
    if (out == nullptr && *count > 0) return Code::InvalidArgument;
    for (const Holder& holder : holders) {
      const std::uint64_t compute_instance = holder.gpu_instance == kNoInstance ? kNoInstance : 0;
      const std::array<std::uint64_t, 4> entry{holder.pid, holder.bytes,
                                               holder.gpu_instance | compute_instance << 32U, 0};
      std::memcpy(out, entry.data(), stride);
      out += stride;
    }
    return Code::Success;
  });
}

template <typename Record>
Code give_records(const Gpu& gpu, Micros now, std::vector<Record> records, unsigned* count,
                  Record* out) {
  for (const Garbage& bad : gpu.garbage) {
    const auto time = static_cast<std::uint64_t>(gpu.model.driver_time(now) + bad.ahead);
    if constexpr (std::is_same_v<Record, ProcessUse>) {
      records.insert(records.begin(), {time, bad.pid, bad.sm});
    } else {
      records.insert(records.begin(), {bad.pid, time, bad.sm});
    }
  }
  const auto wanted = std::max<std::uint64_t>(gpu.number("wants_room", kUsualRoom), records.size());
  if (out == nullptr || *count < wanted) {
    *count = static_cast<unsigned>(wanted);
    return Code::InsufficientSize;
  }
  *count = static_cast<unsigned>(records.size());
  std::ranges::copy(records, out);
  return records.empty() ? Code::NotFound : Code::Success;
}

std::string history_call(SamplingType type) {
  constexpr std::array kNames{"gpu", "memory", "encoder", "decoder", "jpeg", "ofa"};
  for (std::size_t i = 0; i < kEngines.size(); ++i) {
    if (kEngines[i] == engine_of(type)) return std::string("history:") + kNames[i];
  }
  return "history:other";
}

std::vector<Sample> history(const Gpu& gpu, SamplingType type, Micros now, std::uint64_t cursor) {
  const std::string shape = gpu.text("history");
  std::vector<Sample> samples = gpu.model.device_samples(type, now, cursor);
  const auto is_zero = [](const Sample& sample) { return sample.value.bits == 0; };
  if (shape == "empty" || (shape == "empty_when_idle" && std::ranges::all_of(samples, is_zero))) {
    return {};
  }
  for (Sample& sample : samples) sample.value.bits |= kStaleUpperHalf;
  if (shape == "padded") samples.resize(kRingTicks);
  return samples;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

#define LIST(name, suffix, key, version)                                             \
  Code nvmlDeviceGet##name##RunningProcesses##suffix(Device device, unsigned* count, \
                                                     unsigned char* out) {           \
    return give_list(device, key, version, count, out);                              \
  }
#define LISTS(name, key) LIST(name, , key, 1) LIST(name, _v2, key, 2) LIST(name, _v3, key, 3)
LISTS(Compute, "compute")
LISTS(Graphics, "graphics")
LISTS(MPSCompute, "mps")

Code nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  return on_ring(device, "utilization", [&](const Gpu& gpu, Micros now) {
    *out = gpu.model.utilization(now);
    return Code::Success;
  });
}

Code nvmlDeviceGetEncoderUtilization(Device device, unsigned* out, unsigned* period) {
  return give_present(device, "encoder", &Load::encoder, out, period);
}
Code nvmlDeviceGetDecoderUtilization(Device device, unsigned* out, unsigned* period) {
  return give_present(device, "decoder", &Load::decoder, out, period);
}
Code nvmlDeviceGetJpgUtilization(Device device, unsigned* out, unsigned* period) {
  return give_present(device, "jpeg", &Load::jpeg, out, period);
}
Code nvmlDeviceGetOfaUtilization(Device device, unsigned* out, unsigned* period) {
  return give_present(device, "ofa", &Load::ofa, out, period);
}

Code nvmlDeviceGetProcessUtilization(Device device, ProcessSample* out, unsigned* count,
                                     std::uint64_t cursor) {
  return on_ring(device, "samples:old", [&](const Gpu& gpu, Micros now) {
    return give_records(gpu, now, gpu.model.process_samples(now, cursor), count, out);
  });
}

Code nvmlDeviceGetProcessesUtilizationInfo(Device device, ProcessUseRequest* request) {
  return on_ring(device, "samples:new", [&](const Gpu& gpu, Micros now) {
    if (request->version != kProcessUseVersion) return Code::ArgumentVersionMismatch;
    return give_records(gpu, now, gpu.model.process_use(now, request->since), &request->count,
                        request->records);
  });
}

Code nvmlDeviceGetSamples(Device device, SamplingType type, std::uint64_t cursor,
                          ValueType* value_type, unsigned* count, Sample* out) {
  return on_ring(device, history_call(type), [&](const Gpu& gpu, Micros now) {
    if (count == nullptr || value_type == nullptr || (out != nullptr && *count == 0)) {
      return Code::InvalidArgument;
    }
    if (engine_of(type) == nullptr) return Code::NotSupported;
    *value_type = ValueType::Unsigned;
    if (out == nullptr) {
      *count = kRingTicks;
      return Code::Success;
    }
    const std::vector<Sample> samples = history(gpu, type, now, cursor);
    *count = std::min(*count, static_cast<unsigned>(samples.size()));
    std::copy_n(samples.begin(), *count, out);
    return samples.empty() ? Code::NotFound : Code::Success;
  });
}
}
// NOLINTEND(readability-identifier-naming)
