#pragma once

#include <vector>

#include "core/gpu/nvml/use_sampler.hpp"
#include "core/model/snapshot.hpp"

namespace gputally::nvml {

/// What one round of calls found.
struct Reading {
  Health health;
  std::vector<DeviceSample> devices;
  std::vector<ClientSample> clients;
  std::int64_t rejected = 0;
};

/// Reads one GPU. Each field stands or falls alone: a call that fails leaves its field out.
class DeviceReader {
 public:
  DeviceReader(const Library& library, Device handle) : library_(library), handle_(handle) {}

  /// UUID, model, PCI address and minor number. `gpu` is empty if it cannot be told.
  DeviceSample identify();

  /// Adds the figures to `device`, and says whether the GPU answers.
  bool read_device(DeviceSample& device);
  void read_clients(DeviceSample& device, Nanos now, Reading& reading);

  [[nodiscard]] Device handle() const { return handle_; }
  /// The library has lost its driver, and must be started again.
  [[nodiscard]] bool needs_restart() const { return needs_restart_; }

 private:
  template <typename... Arguments>
  bool ask(std::initializer_list<const char*> names, Arguments... arguments);
  /// The number that a function gives through its last argument, times `factor`.
  template <typename Number, typename... Arguments>
  std::optional<std::int64_t> number(std::initializer_list<const char*> names, std::int64_t factor,
                                     Arguments... arguments);
  std::string text(const char* name);

  void read_load(Readings& readings);
  void read_health(Readings& readings);
  /// The processes of all its MIG instances, if it is divided into any.
  std::optional<ProcessList> mig_processes();

  const Library& library_;
  Device handle_;
  UseSampler sampler_;
  bool answered_ = false;
  bool lost_ = false;
  bool needs_restart_ = false;
};

}  // namespace gputally::nvml
