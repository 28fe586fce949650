// The lines of a recording, through the ledger to every protocol.

#include "core/recording/format.hpp"
#include "core/support/file.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  Ledger ledger({.process_engines = true, .max_processes = 2, .max_owners = 2, .max_syscalls = 2});
  std::string bytes(input);
  const File file(::fmemopen(bytes.data(), bytes.size(), "r"));
  recording::LineCutter cutter;
  while (file) {
    const std::string line = cutter.read(file.get(), recording::kLongestPiece).text;
    if (line.empty()) return;
    try {
      if (line.starts_with("{\"format")) recording::check_header(line);
      const ReportInput evidence = recording::parse_piece(line);
      for (const Snapshot& snapshot : evidence.snapshots) ledger.observe(snapshot);
      encode(evidence.stall ? ledger.stalled_report(*evidence.stall) : ledger.report());
    } catch (const std::invalid_argument&) {
      continue;
    }
  }
}
