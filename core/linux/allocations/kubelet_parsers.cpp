#include "core/linux/allocations/kubelet_parsers.hpp"

#include <stdexcept>

#include "core/codec/json_parser.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

using codec::Json;

constexpr std::size_t kMostValues = 200'000;

/// Go writes an empty list or map as null, over which a loop makes no turn.
const Json& collection(const Json& json) {
  if (json.is_null() || json.is_structured()) return json;
  throw std::invalid_argument("torn, or of an unknown shape");
}

template <typename Read>
std::vector<PodDevices> parse_with(std::string_view text, Read read) {
  try {
    return read(codec::parse_json(text, kMostValues).at("Data"));
  } catch (const Json::exception&) {
    throw std::invalid_argument("torn, or of an unknown shape");
  }
}

}  // namespace

std::vector<PodDevices> parse_device_checkpoint(std::string_view text) {
  return parse_with(text, [](const Json& data) {
    std::vector<PodDevices> pods;
    for (const Json& entry : collection(data.at("PodDeviceEntries"))) {
      PodDevices& pod =
          pods.emplace_back(PodDevices{entry.at("PodUID"), entry.at("ContainerName")});
      // From Kubernetes 1.20 on, the ids are in one list for each NUMA node.
      for (const Json& ids : collection(entry.at("DeviceIDs"))) {
        for (const Json& id : ids) pod.ids.push_back(id);
      }
    }
    return pods;
  });
}

std::vector<PodDevices> parse_dra_state(std::string_view text) {
  return parse_with(text, [](const Json& data) {
    const Json state = codec::parse_json(data.get<std::string>(), kMostValues);
    std::vector<PodDevices> pods;
    const Json claims = state.value("ClaimInfoStateList", Json());
    for (const Json& claim : collection(claims)) {
      const Json devices = claim.value("/DriverState/gpu.nvidia.com/Devices"_json_pointer, Json());
      std::vector<std::string> ids;
      for (const Json& device : collection(devices)) {
        const std::string name = device.at("DeviceName");
        if (name.starts_with("gpu-")) ids.push_back("nvidia" + name.substr(4));
      }
      for (const auto& pod : collection(claim.at("PodUIDs")).items()) {
        pods.push_back({pod.key(), {}, ids});
      }
    }
    return pods;
  });
}

}  // namespace gputally
