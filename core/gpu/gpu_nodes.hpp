#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/gpu_samples.hpp"

namespace gputally {

struct DeviceNumber {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;

  bool operator==(const DeviceNumber&) const = default;
};

/// A descriptor that a process has on a GPU's node.
struct GpuFile {
  std::uint32_t fd = 0;
  DeviceNumber device;
  bool stands_for_more = false;  ///< Further descriptors on the node were passed over.
};

constexpr std::uint32_t kNvidiaMajor = 195;
constexpr std::uint32_t kDrmMajor = 226;
constexpr std::uint32_t kAccelMajor = 261;
/// Minors from here up are NVIDIA's control nodes, which name no GPU.
constexpr std::uint32_t kNvidiaControlMinors = 248;

constexpr bool is_drm(DeviceNumber device) {
  return device.major == kDrmMajor || device.major == kAccelMajor;
}

/// One GPU, as its device nodes and sysfs show it.
struct Gpu {
  enum class Family : std::uint8_t { Nvidia, Drm, Plain };

  Family family = Family::Plain;
  std::string id;
  std::string vendor;
  std::string model;
  std::string driver;
  std::string pci_address;
  std::string node;   ///< The name of the node that work goes through.
  std::string sysfs;  ///< The device's directory, below the root.
  std::string card;   ///< The directory of its DRM card node.
  std::vector<DeviceNumber> nodes;
  /// False for a display controller, and for a spare partition: they have nodes and no engines.
  bool can_work = true;
  /// The GPU decodes video on the ring that its driver calls `enc`.
  bool has_unified_video = false;
  bool suspended = false;
  bool may_suspend = false;
  /// Any read would wake the GPU or keep it awake, so none is made.
  bool leave_alone = false;
  /// Since when every poll has found it suspended.
  std::optional<Nanos> suspended_since;

  [[nodiscard]] DeviceSample sample() const;
};

/// Which device numbers are GPUs. Paths tell nothing: containers rename nodes.
struct GpuNodes {
  struct Match {
    std::uint32_t major = 0;
    std::optional<std::uint32_t> minor;

    bool operator==(const Match&) const = default;
  };

  std::vector<Match> matches{{kNvidiaMajor}, {kDrmMajor}, {kAccelMajor}};
  std::optional<std::uint32_t> kfd_major;
  /// The node through which WSL reaches all of the GPUs of Windows.
  std::optional<DeviceNumber> dxg;
  std::vector<Gpu> gpus;
  /// Why some devices that the operator named are not among `gpus`. It is empty if all are.
  std::string missing;

  [[nodiscard]] bool is_gpu(DeviceNumber device) const;
  /// The one GPU that a node stands for, if it does.
  [[nodiscard]] const Gpu* find(DeviceNumber device) const;
};

/// Adds `file` unless it tells nothing new. Each DRM descriptor may be a client of its own, so up
/// to 256 of them are kept for each node.
void add_gpu_file(std::vector<GpuFile>& files, GpuFile file);

}  // namespace gputally
