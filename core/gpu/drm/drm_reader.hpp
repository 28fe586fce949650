#pragma once

#include "core/gpu/drm/drm_clients.hpp"
#include "core/model/sampler.hpp"

namespace gputally {

/// Reads DRM and accel devices and their clients, from sysfs, fdinfo and KFD.
class DrmReader {
 public:
  static constexpr std::string_view kSource = "drm";

  DrmReader(std::shared_ptr<const Directory> root, Nanos deadline)
      : root_(std::move(root)), deadline_(deadline) {}

  Read<GpuReading> read(const GpuNodes& nodes, const std::vector<Holder>& holders);

 private:
  /// What the worker keeps from round to round.
  struct Memory {
    DrmClients clients;
    std::map<std::string, DeviceCounters> counters;

    Read<GpuReading> read(const Directory& root, GpuNodes nodes, std::vector<Holder> holders);
  };

  std::shared_ptr<const Directory> root_;
  Nanos deadline_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
  DeadlineWorker<Read<GpuReading>> worker_;
};

}  // namespace gputally
