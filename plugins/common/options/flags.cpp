#include "plugins/common/options/flags.hpp"

#include <CLI/CLI.hpp>

#include "core/support/text.hpp"

namespace gputally {
namespace {

void add_options(CLI::App& app, Invocation& invocation) {
  app.set_version_flag("--version", "gputally " GPUTALLY_VERSION);
  app.allow_windows_style_options(false);  // A path may begin with a slash there too.
  app.get_formatter()->column_width(32);
  const auto add = [&](const OptionInfo& about) {
    const std::string flag = "--" + std::string(about.name);
    CLI::Option* option = about.value.empty()
                              ? app.add_flag(flag)
                              : app.add_option(flag)->type_name(std::string(about.value));
    option->description(help_of(about))->take_all();
    option->each([&invocation, flag](const std::string& text) {
      invocation.settings.push_back({flag, text});
    });
  };
  add(config_option());
  std::ranges::for_each(option_table(), add);
}

/// Parses a time such as `90m` or `7d`.
double parse_age(const std::string& text) {
  constexpr double kLongest = 1e10;
  const std::map<std::string, double> units{
      {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number<double>(text.substr(0, digits));
  const auto unit = units.find(std::string(trim(std::string_view(text).substr(digits))));
  if (!number || unit == units.end()) {
    throw CLI::ValidationError("expected a number and one of s, m, h, d and w, as in 7d");
  }
  return std::min(*number * unit->second, kLongest);
}

void add_report_options(CLI::App& command, Invocation& invocation) {
  auto& report = invocation.report;
  command.add_option("OWNER", report.owner, "Only this owner, as in slurm/42.");
  command
      .add_option("--since",
                  "Only the time since then, as in 12h or 7d. Default: all that is kept.")
      ->type_name("AGE")
      ->each([&report](const std::string& text) { report.since_seconds = parse_age(text); });
  command.add_option("--by", report.by, "What each line sums.")
      ->transform(
          CLI::IsMember({"owner", "user", "namespace", "account", "gpu"}, CLI::ignore_case));
  command.add_option("--format", report.format, "json has one object on each line.")
      ->transform(CLI::IsMember({"table", "json", "csv"}, CLI::ignore_case));
}

void parse(CLI::App& app, int argc, const char* const* argv, Invocation& invocation) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    invocation.answer = version.what() + std::string("\n");
  } catch (const CLI::Success&) {
    invocation.answer = app.help();
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(printable(error.what()) + " (see --help)");
  }
}

}  // namespace

OptionInfo config_option() {
  static const std::string kPath = default_config_path();
  return {"config", "FILE", kPath, "Read options from FILE."};
}

std::string help_of(const OptionInfo& option) {
  std::string help(option.help);
  if (!option.fallback.empty()) help.append(" Default: ").append(option.fallback).append(".");
  std::erase(help, '`');
  return help;
}

Invocation parse_command_line(int argc, const char* const* argv) {
  Invocation invocation;
  CLI::App app(std::string(kPurpose) + "\nWith no command it prints one table.", "gputally");
  add_options(app, invocation);
  app.fallthrough()->require_subcommand(0, 1);
  std::int64_t count = 0;
  for (const CommandInfo& about : kCommands) {
    CLI::App* command = app.add_subcommand(std::string(about.name), std::string(about.help))
                            ->footer("See gputally --help for the other options.");
    if (!contains(about.arguments, "--count")) continue;
    command->add_option("--count", count, "Stop after N reports.")
        ->type_name("N")
        ->check(CLI::Range(1, 1 << 30).description(""));
  }
  std::string signal = "stdin";
  app.get_subcommand("telegraf")
      ->add_option("--signal", signal,
                   "stdin: one report for each newline. none: one each interval.")
      ->transform(CLI::IsMember({"stdin", "none"}, CLI::ignore_case));
  CLI::App* record = app.get_subcommand("record");
  record->add_option("FILE", invocation.recording, "A file that does not exist yet.")->required();
  record->add_flag("--json", invocation.prints_json, "Also print the rows, as json does.");
  add_report_options(*app.get_subcommand("report"), invocation);
  app.get_subcommand("slurm")
      ->add_option("HOOK", invocation.slurm_hook, "The script that this is run from.")
      ->required()
      ->transform(CLI::IsMember({"prolog", "epilog"}, CLI::ignore_case));
  CLI::App* doctor = app.get_subcommand("doctor");
  doctor
      ->add_option("--agent", invocation.agents,
                   "Judge this agent alone, and fail unless it runs gputally. May be repeated.")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(CLI::IsMember({"telegraf", "collectd", "netdata"}, CLI::ignore_case));
  doctor->add_flag("--json", invocation.prints_json, "Print the findings as one JSON object.");
  parse(app, argc, argv, invocation);

  for (const CLI::App* command : app.get_subcommands()) invocation.command = command->get_name();
  if (count > 0) invocation.count = count;
  invocation.signal_on_stdin = signal == "stdin";
  return invocation;
}

Invocation parse_netdata_arguments(int argc, const char* const* argv) {
  Invocation invocation;
  CLI::App app("gputally as an external plugin of Netdata.", "gputally.plugin");
  add_options(app, invocation);
  double seconds = 0;
  app.add_option("SECONDS", seconds, "Netdata's interval.")
      ->check(CLI::Range(0.01, 86400.0).description(""));
  parse(app, argc, argv, invocation);
  if (seconds > 0) invocation.agent_interval = seconds;
  return invocation;
}

}  // namespace gputally
