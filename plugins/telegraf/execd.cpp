#include "plugins/telegraf/execd.hpp"

#include "core/support/text.hpp"
#include "plugins/common/runtime/collector.hpp"
#include "plugins/common/runtime/input.hpp"
#include "plugins/common/runtime/program.hpp"
#include "plugins/telegraf/line_protocol.hpp"

namespace gputally {
namespace {

/// Telegraf logs a line at the level of its prefix.
void log_line(Severity severity, std::string_view line) {
  constexpr std::array<std::string_view, 3> kPrefixes{"I! ", "W! ", "E! "};
  print_diagnostic(kPrefixes.at(static_cast<std::size_t>(severity)), line);
}

}  // namespace

void serve_execd(const Options& options, bool signal_on_stdin, const ProtocolOutput& output) {
  Collector collector(options, log_line);
  const MetricSelection selection(options.metrics);
  Input input;
  std::optional<Collector::Clock::time_point> turn;
  while (true) {
    if (!signal_on_stdin && !turn) turn = collector.next_turn();
    const Input::Arrival arrival = input.take(turn);
    // Newlines that have queued up count as one.
    if (turn ? Collector::Clock::now() >= *turn : contains(arrival.bytes, "\n")) {
      turn.reset();
      const auto report = collector.poll();
      if (!report || !output.write(to_line_protocol(*report, selection))) return;
    }
    if (arrival.last) return;
  }
}

}  // namespace gputally
