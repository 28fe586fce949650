#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/gpu/nvml/device_reader.hpp"

namespace gputally::nvml {

/// What the platform knows of the GPUs without asking their driver.
struct Outlook {
  struct Gpu {
    std::string id;
    std::string pci_address;
    bool leave_alone = false;  ///< Any call would wake it or keep it awake.
  };

  std::vector<Gpu> gpus;
  /// While the operator wants the driver let go: the file that says so.
  std::string released_by;
  bool devices_only = false;
  /// The driver's PIDs may not be those of the processes that gputally sees.
  bool foreign_pids = false;
};

/// The life of the library: loading, starting, reading and letting go. Any call may block for ever.
class Session {
 public:
  Reading read(const Outlook& outlook, Nanos now);
  /// Lets go of the driver and unloads the library.
  void close();

 private:
  struct Known {
    DeviceSample identity;
    std::optional<DeviceReader> reader;
    bool logs_xids = false;
  };

  /// Opens or closes the library as `outlook` asks, and says whether it is open.
  bool prepare(const Outlook& outlook, Nanos now);
  /// Takes the GPUs at the PCI addresses in `only`, or all of them.
  Health open(const std::vector<std::string>& only);
  void attach(Device handle);
  void take_events();
  /// Notes the GPUs that were lost before NVML could name them.
  void add_unnamed(const Outlook& outlook);

  std::unique_ptr<Library> library_;
  EventSet events_ = nullptr;
  /// By `gpu`. A GPU that has been seen is kept, so that it can be reported down by name.
  std::map<std::string, Known> gpus_;
  std::vector<std::string> left_alone_;
  Code refusal_ = Code::Success;  ///< Why some GPU gave no handle.
  Health health_;
  Nanos next_attempt_{};
  Nanos back_off_{};
};

}  // namespace gputally::nvml
