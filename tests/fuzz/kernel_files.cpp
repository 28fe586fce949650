// The files of /proc and the cgroup hierarchies, and pci.ids.

#include "core/linux/devices/pci_ids_parser.hpp"
#include "core/linux/host/proc_parsers.hpp"
#include "core/linux/net/listener_reader.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  if (const auto stat = parse_stat(input)) ensure(stat->cpu_ticks >= 0 && stat->rss_pages >= 0);
  if (const auto bytes = parse_net_dev(input)) ensure(bytes->received >= 0 && bytes->sent >= 0);
  if (const auto pressure = parse_pressure(input)) ensure(*pressure >= 0 && *pressure <= 100000);
  parse_run_delay(input);
  parse_namespace_link(input);
  parse_device_number(input, "kfd");
  parse_mountinfo(input);
  std::vector<Listener> listeners;
  for (const std::string_view line : split(input, '\n')) take_table_line(line, listeners);
  find_keyed_number(input, "Uid");
  find_variable(input, "WORLD_SIZE");
  find_pci_names(input, 0x1002, 0x744c);
}
