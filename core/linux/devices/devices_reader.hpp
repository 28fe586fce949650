#pragma once

#include "core/linux/devices/gpu_finder.hpp"
#include "core/model/sampler.hpp"

namespace gputally {

/// Reads which GPUs there are, and their device numbers. While it is stalled it gives its last
/// list.
class DevicesReader {
 public:
  static constexpr std::string_view kSource = "devices";

  /// `extra` are the devices that the user has called GPUs.
  DevicesReader(std::shared_ptr<const Directory> root, std::vector<Gpu> extra, Nanos deadline)
      : finder_(std::make_shared<GpuFinder>(std::move(root), std::move(extra))),
        deadline_(deadline) {}

  Read<GpuNodes> read();

 private:
  std::shared_ptr<GpuFinder> finder_;
  Nanos deadline_;
  GpuNodes last_;
  DeadlineWorker<GpuNodes> worker_;
};

}  // namespace gputally
