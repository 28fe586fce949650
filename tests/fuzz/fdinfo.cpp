// A DRM client's fdinfo at successive polls, through the ledger to the rows.

#include "core/gpu/drm/fdinfo_parser.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  Ledger ledger({.process_engines = true});
  Snapshot snapshot{.devices = {{.gpu = "A"}}};
  while (!input.empty()) {
    snapshot.time += std::chrono::seconds(1);
    snapshot.clients = {to_client(parse_fdinfo(take_until(input, kSeparator)))};
    snapshot.clients[0].gpu = "A";
    ledger.observe(snapshot);
    for (const Row& row : ledger.report().rows) {
      const double use = row.number(metric("utilization_percent")).value_or(0);
      ensure(use >= 0 && use <= 100);
    }
  }
}
