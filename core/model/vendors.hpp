#pragma once

#include <cstdint>
#include <string_view>

namespace gputally {

/// The `vendor` label for a PCI vendor id, the same on every system. Empty for an unusual one.
constexpr std::string_view vendor_name(std::uint32_t id) {
  switch (id) {
    case 0x10DE:
      return "nvidia";
    case 0x1002:
    case 0x1022:
      return "amd";
    case 0x8086:
      return "intel";
    case 0x1414:
      return "microsoft";
    case 0x5143:
    case 0x4D4F4351:  // The ACPI id "QCOM".
      return "qualcomm";
    default:
      return {};
  }
}

}  // namespace gputally
