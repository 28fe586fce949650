#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/gpu/gpu_nodes.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// Lists the GPUs in sysfs and /proc, without opening or waking any.
class GpuFinder {
 public:
  /// `extra`: the devices that the operator counts as GPUs. One that has only its path, as `id`, is
  /// looked for at each call until it is there.
  GpuFinder(std::shared_ptr<const Directory> root, std::vector<Gpu> extra)
      : root_(std::move(root)), extra_(std::move(extra)) {}

  GpuNodes find();

 private:
  void add_nvidia(std::vector<Gpu>& gpus);
  void add_drm_node(const std::string& node, std::vector<Gpu>& gpus);
  /// The GPU whose sysfs directory that is, less its nodes.
  Gpu describe(const std::string& sysfs);
  [[nodiscard]] std::string pci_database() const;
  [[nodiscard]] bool is_suspended(const std::string& sysfs) const;

  std::shared_ptr<const Directory> root_;
  std::vector<Gpu> extra_;
  /// Descriptions, by sysfs directory and link target or by bus id, from this round and the last.
  std::map<std::string, Gpu> known_;
  std::map<std::string, Gpu> known_before_;
};

/// The character device at `path` below `root`. Throws std::invalid_argument if there is none.
Gpu extra_gpu(const Directory& root, const std::string& path);

}  // namespace gputally
