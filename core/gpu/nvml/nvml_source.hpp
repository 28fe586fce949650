#pragma once

#include <functional>
#include <memory>

#include "core/gpu/nvml/session.hpp"
#include "core/model/source.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// NVIDIA GPUs and their processes. Every call into NVML is made on one worker, and one that does
/// not return by the deadline costs this source's fields and nothing else.
class NvmlSource : public Source {
 public:
  NvmlSource(std::function<nvml::Outlook()> outlook, Nanos deadline)
      : outlook_(std::move(outlook)), deadline_(deadline) {}
  ~NvmlSource() override;

  [[nodiscard]] std::string_view name() const override { return "nvml"; }
  Health collect(Snapshot& snapshot) override;

 private:
  struct Shared {
    nvml::Session session;
    std::optional<nvml::Reading> reading;
    Nanos asked_at{};
  };

  std::optional<nvml::Reading> read(const nvml::Outlook& outlook, Nanos now);

  std::function<nvml::Outlook()> outlook_;
  Nanos deadline_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  /// Who the GPUs are, for the polls in which NVML does not answer.
  std::vector<DeviceSample> identities_;
  Worker worker_;
};

}  // namespace gputally
