#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/gpu/drm/drm_file_reader.hpp"
#include "core/gpu/gpu_merger.hpp"

namespace gputally {

/// Turns the holders' descriptors into clients, each once, however many descriptors and processes
/// share it. A shared client stays with the process that it was first charged to.
class DrmClients {
 public:
  /// May add a GPU that only a descriptor shows to `nodes`.
  std::vector<ClientSample> read(std::vector<Holder> holders, GpuNodes& nodes,
                                 DrmFileReader& files);

 private:
  using Id = std::pair<std::string, std::string>;  ///< The GPU and the client.

  std::map<Id, ProcessKey> charged_to_;
};

}  // namespace gputally
