#pragma once

#include "core/gpu/gpu_merger.hpp"
#include "core/gpu/nvml/nvml_reader.hpp"
#include "windows/pdh_reader.hpp"
#include "windows/process_reader.hpp"

namespace gputally {

/// One poll of a Windows host.
class WindowsSampler : public Sampler {
 public:
  WindowsSampler(bool covers_all, Frameworks frameworks, std::string release_file, Nanos deadline)
      : release_file_(std::move(release_file)),
        nvml_("/", deadline),
        pdh_(deadline),
        processes_(covers_all, std::move(frameworks), deadline) {}

  Snapshot sample(SourceLog& log) override;

 private:
  [[nodiscard]] NvmlRequest nvml_request() const;

  std::string release_file_;
  NvmlReader nvml_;
  PdhReader pdh_;
  ProcessReader processes_;
  GpuMerger merger_;
};

}  // namespace gputally
