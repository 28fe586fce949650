#pragma once

#include <cstring>

#include "../standins/nvml/driver_model.hpp"
#include "core/gpu/gpu_merger.hpp"
#include "core/gpu/nvml/child/gpu_reader.hpp"
#include "core/gpu/nvml/gpu_queue.hpp"
#include "scene.hpp"

namespace gputally::testing {

/// One NVIDIA GPU in simulated time. The stand-in's model answers the real reader's calls, and the
/// rounds go through the real queue, merge and ledger. Each holder's owner is named by its PID.
class SimulatedGpu {
 public:
  static constexpr standin::Micros kStart = 1000 * standin::kSecond;

  standin::SampledGpu model;
  std::vector<unsigned> holders;
  double failure_chance = 0;  ///< The chance that one call of a round keeps failing.
  double late_chance = 0;     ///< The chance that a round misses its poll.
  Scene scene;

  SimulatedGpu()
      : library_(find),
        reader_(library_, reinterpret_cast<nvml::Device>(this), false, [this] { return now(); }) {}

  [[nodiscard]] double seconds() const { return static_cast<double>(now_ - kStart) / 1e6; }

  /// Takes a snapshot after so many seconds.
  void sample(double after) {
    now_ += static_cast<standin::Micros>(after * 1e6);
    if (late_) queue_.receive(*std::exchange(late_, std::nullopt), now());
    if (queue_.plan(now(), std::chrono::seconds(1)).ask) {
      failing_call_ = chance(failure_chance) ? static_cast<int>(draw() * 3) : -1;
      nvml::Round round = reader_.read();
      round.duration = std::chrono::milliseconds(5);
      if (chance(late_chance)) {
        round.duration = std::chrono::milliseconds(1500);
        late_ = std::move(round);
      } else {
        queue_.receive(std::move(round), now());
      }
    }
    bool is_new = false;
    Read<GpuReading> read;
    if (const nvml::Round* round = queue_.take(now() + std::chrono::seconds(1), is_new)) {
      read.value = {{round->device}, round->clients};
    }
    Snapshot snapshot{.time = now()};
    std::vector<Holder> processes;
    for (const unsigned pid : holders) {
      snapshot.processes.push_back(process_of(pid, std::to_string(pid)));
      processes.push_back({snapshot.processes.back().key});
    }
    GpuReading merged = *merger_.read({}, {&read}, processes).value;
    snapshot.devices = std::move(merged.devices);
    snapshot.clients = std::move(merged.clients);
    scene.ledger.observe(snapshot);
  }

  /// Samples as the engine does for an agent with this interval, and reports.
  void poll(double interval) {
    for (; interval > 5.5; interval -= 5.5) sample(5.5);
    sample(interval);
    scene.report = scene.ledger.report();
  }

  [[nodiscard]] std::optional<double> of(unsigned pid, std::string_view field) const {
    return scene.holding(std::to_string(pid), field);
  }
  [[nodiscard]] bool is(unsigned pid, Activity activity) const {
    return of(pid, "activity") == word(activity);
  }

 private:
  using Code = nvml::Code;
  enum Call : std::uint8_t { List, History, Records };

  [[nodiscard]] Nanos now() const { return std::chrono::microseconds(now_); }
  double draw() { return standin::draw(model.seed, ++draws_, 77); }
  bool chance(double share) { return draw() < share; }
  static SimulatedGpu& self(nvml::Device device) {
    return *reinterpret_cast<SimulatedGpu*>(device);
  }

  template <typename Entry>
  Code give(Call call, const std::vector<Entry>& entries, unsigned* count, Entry* out) const {
    if (call == failing_call_) return Code::Unknown;
    *count = static_cast<unsigned>(entries.size());
    std::ranges::copy(entries, out);
    return entries.empty() && call != List ? Code::NotFound : Code::Success;
  }

  static Code uuid(nvml::Device /*device*/, char* out, unsigned /*size*/) {
    std::memcpy(out, "A", 2);
    return Code::Success;
  }
  static Code list(nvml::Device device, unsigned* count, void* out) {
    std::vector<nvml::ProcessInfoV2> entries;
    for (const unsigned pid : self(device).holders) entries.push_back({pid, 1U << 30U, ~0U, ~0U});
    return self(device).give(List, entries, count, static_cast<nvml::ProcessInfoV2*>(out));
  }
  static Code history(nvml::Device device, nvml::SamplingType type, std::uint64_t cursor,
                      nvml::ValueType* value_type, unsigned* count, nvml::Sample* out) {
    const SimulatedGpu& gpu = self(device);
    *value_type = nvml::ValueType::Unsigned;
    const auto is_used = [&](const standin::Load& load) {
      return load.*standin::engine_of(type) > 0;
    };
    // Engines that no load uses are left out, which keeps hours of simulated time quick.
    if (type != nvml::SamplingType::Gpu && std::ranges::none_of(gpu.model.loads, is_used))
      return Code::NotSupported;
    return gpu.give(History, gpu.model.device_samples(type, gpu.now_, cursor), count, out);
  }
  static Code records(nvml::Device device, nvml::ProcessUseRequest* request) {
    const SimulatedGpu& gpu = self(device);
    return gpu.give(Records, gpu.model.process_use(gpu.now_, request->since), &request->count,
                    request->records);
  }

  static void* find(const char* symbol) {
    const std::string_view name = symbol;
    if (name == "nvmlDeviceGetUUID") return reinterpret_cast<void*>(uuid);
    if (name == "nvmlDeviceGetComputeRunningProcesses_v2") return reinterpret_cast<void*>(list);
    if (name == "nvmlDeviceGetSamples") return reinterpret_cast<void*>(history);
    return name == "nvmlDeviceGetProcessesUtilizationInfo" ? reinterpret_cast<void*>(records)
                                                           : nullptr;
  }

  nvml::Library library_;
  nvml::GpuReader reader_;
  nvml::GpuQueue queue_;
  GpuMerger merger_;
  std::optional<nvml::Round> late_;
  standin::Micros now_ = kStart;
  std::uint64_t draws_ = 0;
  int failing_call_ = -1;
};

}  // namespace gputally::testing
