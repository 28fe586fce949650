#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "core/ledger/ledger.hpp"
#include "core/support/text.hpp"
#include "plugins/cli/json_lines.hpp"
#include "plugins/cli/table.hpp"
#include "plugins/collectd/values.hpp"
#include "plugins/netdata/chart_encoder.hpp"
#include "plugins/telegraf/line_protocol.hpp"

namespace gputally::fuzzing {

/// Each target defines this. An input of several parts has `kSeparator` between them.
void try_input(std::string_view input);
constexpr char kSeparator = '\f';

inline void ensure(bool condition) {
  if (!condition) std::abort();
}

/// Every line of every protocol must stay printable, whatever the report was made from.
inline void encode(const Report& report) {
  for (const std::string& text : {to_json_lines(report), to_line_protocol(report),
                                  ChartEncoder(1).encode(report), to_table(report, {40})}) {
    for (const std::string_view line : split(text, '\n')) ensure(printable(line) == line);
  }
  to_collectd_values(report);
}

}  // namespace gputally::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  gputally::fuzzing::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
