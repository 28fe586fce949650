#include <cstdlib>
#include <thread>

#include "core/recording/recorder.hpp"
#include "plugins/cli/doctor.hpp"
#include "plugins/cli/json_lines.hpp"
#include "plugins/cli/metrics_page.hpp"
#include "plugins/cli/report.hpp"
#include "plugins/cli/slurm.hpp"
#include "plugins/cli/table.hpp"
#include "plugins/common/options/flags.hpp"
#include "plugins/common/runtime/collector.hpp"
#include "plugins/common/runtime/platform.hpp"
#include "plugins/common/runtime/program.hpp"
#include "plugins/telegraf/execd.hpp"

namespace gputally {
namespace {

using Encoder = std::function<std::string(const Report&)>;

void log_line(Severity /*severity*/, std::string_view line) {
  print_diagnostic("", line);
}

/// The table and the doctor say what is wrong with a source, so they need no log.
void log_nothing(Severity /*severity*/, std::string_view /*line*/) {}

/// It reads variables, which a program with file capabilities clears when it starts to collect.
bool wants_colour() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread.
    return std::string_view(value != nullptr ? value : "");
  };
  return variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

/// A cause must fit for two reports running, and has a row from the first.
bool has_cause_in_waiting(const Row& row) {
  return row.kind() == Kind::OwnerCause && row.text("cause") != word_of(Limit::Unknown);
}

class Command {
 public:
  Command(const Invocation& invocation, const ProtocolOutput& output)
      : invocation_(invocation),
        output_(output),
        options_(resolve_options(
            invocation.command == "telegraf" ? Frontend::Telegraf : Frontend::CommandLine,
            invocation.settings)) {}

  int run() {
    const std::string& command = invocation_.command;
    if (!options_.replay.empty() &&
        (command == "doctor" || command == "record" || command == "report")) {
      throw std::invalid_argument("replay: " + command + " is for this host, not for a recording");
    }
    if (command == "slurm") run_slurm_hook(options_.host_root, invocation_.slurm_hook == "epilog");
    if (command == "doctor") return doctor();
    if (command == "telegraf") serve_execd(options_, invocation_.signal_on_stdin, output_);
    if (command == "report") {
      print_report(invocation_, options_, screen(),
                   [&](std::string_view text) { return print(text); });
    }
    if (command == "json") {
      const StateUse state = options_.state_dir.empty() ? StateUse::None : StateUse::Write;
      Collector collector(options_, log_line, state);
      print_reports(collector, to_json_lines);
    }
    if (command == "record") record();
    if (command == "top") top();
    if (command.empty()) table();
    return 0;
  }

 private:
  /// False if nobody reads any more.
  [[nodiscard]] bool print(std::string_view text) const {
    if (output_.write(text)) return true;
    if (errno == EPIPE) return false;
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }

  [[nodiscard]] Screen screen() const {
    const auto size = output_.terminal_size();
    return size ? Screen{size->columns, colour_} : Screen{};
  }

  void print_reports(Collector& collector, const Encoder& encode) const {
    // Only a person needs a recording at its own pace.
    const bool paced = options_.replay.empty() || invocation_.command == "top";
    for (std::int64_t printed = 0; printed != invocation_.count; ++printed) {
      if (paced) std::this_thread::sleep_until(collector.next_turn());
      const auto report = collector.poll();
      if (!report || !print(encode(*report))) return;
    }
  }

  /// The table's first lines, to be drawn over the last screenful.
  [[nodiscard]] std::string screenful(const Report& report, const TableExtras& extras) const {
    const auto size = output_.terminal_size();
    std::string table = to_table(report, screen(), extras);
    if (!size) return table + '\n';
    std::size_t lines = 0;
    const auto end = std::ranges::find_if(
        table, [&](char c) { return c == '\n' && ++lines + 1 == size->lines; });
    if (end != table.end()) table.erase(end + 1, table.end());
    return "\x1b[H\x1b[2J" + table;
  }

  [[nodiscard]] TableExtras extras_of(const Collector& collector) const {
    return {.lacks_state = options_.replay.empty() && !collector.has_resumed(),
            .warning = collector.watch_warning()};
  }

  void top() const {
    Collector collector(options_, log_nothing, StateUse::Read);
    TableExtras extras = extras_of(collector);
    print_reports(collector, [&](const Report& report) {
      extras.history.add(report);
      return screenful(report, extras);
    });
  }

  /// Prints the table of one interval, or of two if that tells a cause, or of a recording's end.
  void table() const {
    Collector collector(options_, options_.replay.empty() ? log_nothing : log_line, StateUse::Read);
    if (options_.replay.empty()) std::this_thread::sleep_until(collector.next_turn());
    Report last = collector.poll().value();
    if (!options_.replay.empty()) {
      while (auto report = collector.poll()) last = std::move(*report);
    } else if (std::ranges::any_of(last.rows, has_cause_in_waiting)) {
      std::this_thread::sleep_until(collector.next_turn());
      last = collector.poll().value();
    }
    std::ignore = print(to_table(last, screen(), extras_of(collector)));
  }

  void record() const {
    Recorder recorder(invocation_.recording);
    if (!invocation_.count) print_diagnostic("", "recording until you press Ctrl-C");
    Collector collector(options_, log_line, StateUse::None,
                        [&](ReportInput input) { recorder.add(std::move(input)); });
    print_reports(collector, [&](const Report& report) {
      return invocation_.prints_json ? to_json_lines(report) : "";
    });
  }

  [[nodiscard]] int doctor() const {
    Options as_for_agent = options_;
    as_for_agent.waits_for_devices = true;
    Collector collector(as_for_agent, log_nothing, StateUse::None);
    const Diagnosis diagnosis =
        diagnose(collector.poll().value(), options_, invocation_.agents, collector.watch_warning());
    std::ignore =
        print(invocation_.prints_json ? to_json(diagnosis) : to_text(diagnosis, screen()));
    return diagnosis.healthy() ? 0 : 1;
  }

  const Invocation& invocation_;
  const ProtocolOutput& output_;
  const Options options_;
  const bool colour_ = wants_colour();
};

int run_command(const Invocation& invocation) {
  const ProtocolOutput output;
  if (invocation.answer.empty() && invocation.command != "metrics") {
    return Command(invocation, output).run();
  }
  return output.write(invocation.answer.empty() ? metrics_page() : invocation.answer) ? 0 : 1;
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) {
  using namespace gputally;
  // This is settled before anything can fail, a typo in the config file too.
  const auto words = std::span(argv, static_cast<std::size_t>(argc));
  const bool is_slurm_hook =
      std::ranges::adjacent_find(words, [](std::string_view first, std::string_view next) {
        return first == "slurm" && (next == "prolog" || next == "epilog");
      }) != words.end();
  if (is_slurm_hook) limit_slurm_hook();
  const int status = run_program([&] { return run_command(parse_command_line(argc, argv)); });
  return is_slurm_hook ? 0 : status;
}
