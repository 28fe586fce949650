// A checkpoint, through the ledger to every protocol, and the lines of a file of receipts.

#include "core/codec/json_parser.hpp"
#include "core/store/checkpoint_format.hpp"
#include "core/store/receipt_format.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  for (const std::string_view line : split(input, '\n')) {
    if (const auto receipt = store::parse_receipt(line)) {
      const std::string written = store::to_line(*receipt);
      const auto again = store::parse_receipt(written);
      ensure(again && again->from_unix_ms == receipt->from_unix_ms);
    }
    try {
      store::CheckpointFile file = store::parse_checkpoint(line);
      for (const OwnerAccount& owner : file.ledger.owners) {
        ensure(store::parse_receipt(store::to_line(owner)).has_value());
      }
      Ledger ledger({});
      ledger.restore(file.ledger);
      ledger.observe({.time = file.ledger.time, .unix_ms = file.unix_ms});
      encode(ledger.report());
      ledger.save(file.ledger);
      const std::string saved =
          store::to_text({file.boot_id, file.unix_ms, file.ledger, file.ended});
      ensure(!codec::Json::parse(saved, nullptr, false).is_discarded());
    } catch (const std::invalid_argument&) {
      continue;
    }
  }
}
