#include "core/gpu/drm/kfd_topology_reader.hpp"

#include "core/support/text.hpp"

namespace gputally {

std::map<std::int64_t, std::uint32_t> read_kfd_topology(const Directory& root) {
  std::map<std::int64_t, std::uint32_t> minors;
  const std::string nodes = "sys/class/kfd/kfd/topology/nodes/";
  for (const std::string& node : root.list(nodes).or_empty()) {
    const std::int64_t id = root.read_number(nodes + node + "/gpu_id").or_empty();
    // The file has lines such as `drm_render_minor 128`. A CPU's node has 0 there.
    const auto minor =
        find_keyed_number(root.read(nodes + node + "/properties").or_empty(), "drm_render_minor");
    if (id > 0 && minor > 0) minors[id] = static_cast<std::uint32_t>(*minor);
  }
  return minors;
}

}  // namespace gputally
