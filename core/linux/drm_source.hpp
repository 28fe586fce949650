#pragma once

#include "core/linux/drm_clients.hpp"
#include "core/linux/host.hpp"
#include "core/model/source.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// DRM and accel devices and their clients, from sysfs, fdinfo and KFD.
class DrmSource : public Source {
 public:
  explicit DrmSource(std::shared_ptr<Host> host) : host_(std::move(host)) {}

  [[nodiscard]] std::string_view name() const override { return "drm"; }
  Health collect(Snapshot& snapshot) override;

 private:
  /// What the worker reads and writes.
  struct Round {
    DrmClients reader;
    GpuNodes nodes;
    std::vector<DrmHolder> holders;
    std::vector<DeviceSample> devices;
    std::vector<ClientSample> clients;
    std::int64_t malformed = 0;
    bool denied = false;

    void run(const Directory& root);
  };

  [[nodiscard]] std::vector<DrmHolder> holders() const;

  std::shared_ptr<Host> host_;
  std::shared_ptr<Round> round_ = std::make_shared<Round>();
  Worker worker_;
};

}  // namespace gputally
