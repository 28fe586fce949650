#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "plugins/common/options/flags.hpp"
#include "plugins/common/runtime/collector.hpp"
#include "plugins/common/runtime/input.hpp"
#include "plugins/common/runtime/platform.hpp"
#include "plugins/common/runtime/program.hpp"
#include "plugins/netdata/chart_encoder.hpp"
#include "plugins/netdata/holders_function.hpp"

namespace gputally {
namespace {

/// Netdata drops a plugin that is silent for two minutes.
constexpr std::chrono::seconds kLongestSilence{60};

/// Answers Netdata's calls until `turn`. False if Netdata has gone, or wants the plugin gone.
bool serve_until(Collector::Clock::time_point turn, Input& input, HoldersFunction& holders,
                 const ProtocolOutput& output) {
  for (auto now = Collector::Clock::now(); now < turn; now = Collector::Clock::now()) {
    const auto limit = std::min(turn, now + kLongestSilence);
    std::string replies = holders.serve(input.take(limit).bytes);
    if (limit < turn) replies += '\n';
    if (holders.dismissed() || !output.write(replies)) return false;
  }
  return true;
}

void serve_netdata(const Invocation& invocation) {
  const ProtocolOutput output;
  if (!invocation.answer.empty()) {
    std::ignore = output.write(invocation.answer);
    return;
  }
  Options options = resolve_options(Frontend::Netdata, invocation.settings);
  if (!options.interval) options.interval = invocation.agent_interval;
  // The collector may clear the environment, so this comes first.
  const char* version = std::getenv("NETDATA_VERSION");  // NOLINT(concurrency-mt-unsafe)
  ChartEncoder encoder(static_cast<int>(std::ceil(options.interval_or_default())),
                       MetricSelection(options.metrics),
                       titles_for(version != nullptr ? version : ""));
  Collector collector(options, [](Severity, std::string_view line) { print_diagnostic("", line); });
  Input input;
  HoldersFunction holders;
  // The function is declared with the first report, so that no call finds it empty.
  std::string declaration = HoldersFunction::declaration();
  while (serve_until(collector.next_turn(), input, holders, output)) {
    const auto report = collector.poll();
    if (!report || !output.write(std::exchange(declaration, {}) + encoder.encode(*report))) return;
    holders.update(*report);
  }
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) {
  using namespace gputally;
  return run_program([&] {
    serve_netdata(parse_netdata_arguments(argc, argv));
    return 0;
  });
}
