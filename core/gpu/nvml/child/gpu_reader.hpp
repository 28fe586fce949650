#pragma once

#include "core/gpu/nvml/child/field_readers.hpp"
#include "core/gpu/nvml/child/gpm_reader.hpp"
#include "core/gpu/nvml/child/use_reader.hpp"
#include "core/gpu/nvml/protocol.hpp"

namespace gputally::nvml {

/// Makes the rounds of one GPU: its clients and their use first, and its health only now and then.
class GpuReader {
 public:
  /// Gives the monotonic clock's time.
  using Clock = std::function<Nanos()>;

  /// On Windows the performance counters know the processes of a WDDM GPU, and NVML does not.
  GpuReader(const Library& library, Device handle, bool leaves_wddm_to_counters,
            Clock clock = monotonic_now)
      : library_(library),
        handle_(handle),
        leaves_wddm_to_counters_(leaves_wddm_to_counters),
        clock_(std::move(clock)),
        gpm_(library, std::nullopt) {}

  Round read();

 private:
  /// Says whether the GPU has a name.
  bool identify(GpuCalls& gpu);
  void read_whole(GpuCalls& gpu, Round& round);
  void add_counters(GpuCalls& gpu, DeviceUse& use);
  void read_instances(GpuCalls& gpu, Round& round);
  void measure_instances(GpuCalls& gpu, Round& round);
  void add_health(GpuCalls& gpu, Round& round);

  const Library& library_;
  Device handle_;
  bool leaves_wddm_to_counters_;
  Clock clock_;
  DeviceSample identity_;
  bool has_gpm_ = false;
  bool is_wddm_ = false;
  bool uses_mig_ = false;

  UseReader use_;
  GpmReader gpm_;
  TrafficReader traffic_;
  std::map<unsigned, GpmReader> instance_gpms_;
  /// The device's side of the last window, with GPM's figures and the traffic of that window.
  DeviceUse last_use_;
  GpmWindow last_counters_;
  Readings health_;
  Nanos next_health_{};
};

}  // namespace gputally::nvml
