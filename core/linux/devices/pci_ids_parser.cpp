#include "core/linux/devices/pci_ids_parser.hpp"

#include "core/model/vendors.hpp"
#include "core/support/text.hpp"

namespace gputally {

PciNames find_pci_names(std::string_view database, std::uint16_t vendor, std::uint16_t device) {
  const std::string vendor_line = hex(vendor, 4) + "  ";
  const std::string device_line = '\t' + hex(device, 4) + "  ";
  PciNames names;
  while (!database.empty() && names.model.empty()) {
    std::string_view line = take_until(database, '\n');
    if (names.vendor.empty()) {
      if (strip_prefix(line, vendor_line)) names.vendor = trim(line);
    } else if (strip_prefix(line, device_line)) {
      names.model = trim(line);
    } else if (!line.empty() && line.front() != '\t' && line.front() != '#') {
      break;
    }
  }
  if (!vendor_name(vendor).empty()) names.vendor = vendor_name(vendor);
  return names;
}

}  // namespace gputally
