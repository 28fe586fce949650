#pragma once

#include <set>
#include <unordered_map>

#include "core/gpu/gpu_nodes.hpp"
#include "core/model/sampler.hpp"

namespace gputally {

/// A live process that has a GPU's node open, or that a driver lists.
struct Holder {
  ProcessKey key;
  /// The process keeps descriptors on others' behalf, as systemd does for a compositor.
  bool is_keeper = false;
  std::vector<GpuFile> files;
  std::uint64_t tenant = 0;  ///< Holders with the same number share their reading time.
};

/// What stays true of a device while its driver gives no answer: its names, and that it is lost.
DeviceSample as_unread(const DeviceSample& device);

/// The one merge of what the kernel and several drivers say of the GPUs.
///
/// Two devices are one if they have the same name or PCI address. Where two readers have the same
/// figure the later one wins, and so does its list of clients. Holders that no driver describes are
/// added from their descriptors, and from what a driver said before it fell silent.
class GpuMerger {
 public:
  static constexpr std::string_view kSource = "holders";
  using Drivers = std::vector<const Read<GpuReading>*>;

  /// `drivers` must be the same readers, in the same order, at each call.
  Read<GpuReading> read(const GpuNodes& nodes, const Drivers& drivers,
                        const std::vector<Holder>& holders);

  /// The PIDs that these drivers list, or last listed if they are silent now, in sorted order.
  [[nodiscard]] std::vector<std::uint32_t> listed_pids(const Drivers& drivers) const;

 private:
  /// The GPUs on which a driver last listed a process.
  struct Contexts {
    std::set<std::string> gpus;
    bool had_files = false;
  };

  void add_holders(const GpuNodes& nodes, const std::vector<Holder>& holders, GpuReading& merged);

  std::vector<std::vector<DeviceSample>> last_devices_;  ///< By reader.
  std::unordered_map<ProcessKey, Contexts, ProcessKey::Hash> contexts_;
};

}  // namespace gputally
