#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/linux/drm_files.hpp"

namespace gputally {

struct DrmHolder {
  ProcessKey key;
  /// It keeps descriptors on others' behalf, as systemd does for a compositor.
  bool is_keeper = false;
  bool holds_kfd = false;
  std::vector<GpuFile> files;
};

/// Turns the holders' descriptors into clients, each once, however many descriptors and processes
/// share it. A shared client stays with the process that it was first charged to.
class DrmClients {
 public:
  /// May add a GPU that only a descriptor shows to `nodes`.
  std::vector<ClientSample> read(std::vector<DrmHolder> holders, GpuNodes& nodes, DrmFiles& files);

 private:
  using Id = std::pair<std::string, std::string>;  ///< GPU and client.

  std::map<Id, ProcessKey> charged_to_;
};

}  // namespace gputally
