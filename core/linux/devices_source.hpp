#pragma once

#include "core/linux/gpu_finder.hpp"
#include "core/linux/host.hpp"
#include "core/model/source.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// Keeps the host's list of GPUs and their device numbers up to date, for the sources that follow.
class DevicesSource : public Source {
 public:
  /// `extra` are the devices that the user has called GPUs.
  DevicesSource(std::shared_ptr<Host> host, std::vector<Gpu> extra);

  [[nodiscard]] std::string_view name() const override { return "devices"; }
  Health collect(Snapshot& snapshot) override;

 private:
  struct Search {
    GpuFinder finder;
    std::optional<GpuNodes> found;
  };

  std::shared_ptr<Host> host_;
  std::shared_ptr<Search> search_;
  Worker worker_;
};

}  // namespace gputally
