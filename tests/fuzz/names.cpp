// A name that a process or a Windows driver chose, and what Netdata writes to the plugin.

#include "fuzzing.hpp"
#include "plugins/netdata/holders_function.hpp"
#include "windows/instance_name.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  parse_instance_name(input);
  const std::string_view name = take_until(input, kSeparator);
  Report report;
  Row& row = report.rows.emplace_back(Kind::OwnerGpu).label("owner", name).label("gpu", name);
  row.set_state(metric("activity"), Activity::Idle);
  row.set_real(metric("idle_seconds"), 1);
  encode(report);
  HoldersFunction holders;
  holders.update(report);
  const std::string replies = holders.serve(input);
  for (const std::string_view line : split(replies, '\n')) ensure(printable(line) == line);
}
