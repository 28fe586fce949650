#include <thread>

#include "plugins/cli/json_lines.hpp"
#include "plugins/cli/metrics_page.hpp"
#include "plugins/cli/table.hpp"
#include "plugins/common/collector.hpp"
#include "plugins/common/flags.hpp"
#include "plugins/common/platform.hpp"
#include "plugins/common/program.hpp"
#include "plugins/telegraf/execd.hpp"

namespace gputally {
namespace {

using Encoder = std::function<std::string(const Report&)>;

void print_reports(const Options& options, std::optional<std::int64_t> count, const Log& log,
                   const Encoder& encode, const ProtocolOutput& output) {
  Collector collector(options, log);
  for (std::int64_t printed = 0; printed != count; ++printed) {
    std::this_thread::sleep_until(collector.next_turn());
    if (output.write(encode(collector.poll()))) continue;
    if (errno == EPIPE) return;
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

/// The table's first lines, to be drawn over the last screenful.
std::string screenful(const Report& report, const ProtocolOutput& output) {
  const auto size = output.terminal_size();
  if (!size) return to_table(report, 0) + '\n';
  std::string table = to_table(report, size->columns);
  std::size_t lines = 0;
  const auto end =
      std::ranges::find_if(table, [&](char c) { return c == '\n' && ++lines + 1 == size->lines; });
  if (end != table.end()) table.erase(end + 1, table.end());
  return "\x1b[H\x1b[2J" + table;
}

void run_command(const Invocation& invocation) {
  const ProtocolOutput output;
  const std::string& command = invocation.command;
  if (!invocation.answer.empty() || command == "metrics") {
    std::ignore = output.write(invocation.answer.empty() ? metrics_page() : invocation.answer);
    return;
  }
  const Options options = resolve_options(
      command == "telegraf" ? Frontend::Telegraf : Frontend::CommandLine, invocation.settings);
  raise_privileges(options);
  // The table says what is wrong with a source, so it needs no log.
  const Log quiet = [](Severity, std::string_view) {};
  if (command == "telegraf") {
    serve_execd(options, invocation.signal_on_stdin, output);
  } else if (command == "json") {
    const Log log = [](Severity, std::string_view line) { print_diagnostic("", line); };
    print_reports(options, invocation.count, log, to_json_lines, output);
  } else if (command == "top") {
    const Encoder redraw = [&](const Report& report) { return screenful(report, output); };
    print_reports(options, invocation.count, quiet, redraw, output);
  } else {
    const std::size_t width = output.terminal_size().value_or(ProtocolOutput::Size{}).columns;
    print_reports(
        options, 1, quiet, [&](const Report& report) { return to_table(report, width); }, output);
  }
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) {
  using namespace gputally;
  return run_program([&] { run_command(parse_command_line(argc, argv)); });
}
