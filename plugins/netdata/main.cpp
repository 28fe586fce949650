#include <algorithm>
#include <cmath>
#include <thread>

#include "plugins/common/collector.hpp"
#include "plugins/common/flags.hpp"
#include "plugins/common/platform.hpp"
#include "plugins/common/program.hpp"
#include "plugins/netdata/chart_encoder.hpp"

namespace gputally {
namespace {

/// Netdata drops a plugin that is silent for two minutes.
constexpr std::chrono::seconds kLongestSilence{60};

bool wait_until(Collector::Clock::time_point turn, const ProtocolOutput& output) {
  while (turn - Collector::Clock::now() > kLongestSilence) {
    std::this_thread::sleep_for(kLongestSilence);
    if (!output.write("\n")) return false;
  }
  std::this_thread::sleep_until(turn);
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
  raise_privileges(options);
  Collector collector(options, [](Severity, std::string_view line) { print_diagnostic("", line); });
  ChartEncoder encoder(static_cast<int>(std::ceil(options.interval_or_default())));
  while (wait_until(collector.next_turn(), output) &&
         output.write(encoder.encode(collector.poll()))) {
  }
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) {
  using namespace gputally;
  return run_program([&] { serve_netdata(parse_netdata_arguments(argc, argv)); });
}
