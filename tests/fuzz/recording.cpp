// The lines of a recording, through the ledger to every protocol.

#include "core/recording/format.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  Ledger ledger({.process_engines = true, .max_processes = 2, .max_owners = 2, .max_syscalls = 2});
  for (const std::string_view line : split(input, '\n')) {
    try {
      if (line.starts_with("{\"format")) recording::check_header(line);
      const ReportInput evidence = recording::parse_line(line).input;
      for (const Snapshot& snapshot : evidence.snapshots) ledger.observe(snapshot);
      encode(evidence.stall ? ledger.stalled_report(*evidence.stall) : ledger.report());
    } catch (const std::invalid_argument&) {
      continue;
    }
  }
}
