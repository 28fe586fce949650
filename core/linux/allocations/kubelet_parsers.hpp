#pragma once

#include <string>
#include <string_view>
#include <vector>

// Parsers for the kubelet's own files, which promise no format. Each throws std::invalid_argument
// for a file that is torn or has an unknown shape.

namespace gputally {

struct PodDevices {
  std::string pod_uid;
  std::string container;  ///< It is empty where the devices are the whole pod's.
  std::vector<std::string> ids;

  bool operator==(const PodDevices&) const = default;
};

/// Parses `{"Data":{"PodDeviceEntries":[{"PodUID":…,"ContainerName":…,"DeviceIDs":{"0":[…]}}]}}`.
std::vector<PodDevices> parse_device_checkpoint(std::string_view text);

/// Parses `{"Data":"{\"ClaimInfoStateList\":[{\"PodUIDs\":{…},\"DriverState\":{…}}]}"}`, and gives
/// the devices of NVIDIA's driver by their nodes' names.
std::vector<PodDevices> parse_dra_state(std::string_view text);

}  // namespace gputally
