#include "plugins/common/flags.hpp"

#include <CLI/CLI.hpp>

#include "core/support/text.hpp"
#include "plugins/common/platform.hpp"

namespace gputally {
namespace {

std::string help_of(const OptionInfo& option) {
  std::string help(option.help);
  if (!option.fallback.empty()) help.append(" Default: ").append(option.fallback).append(".");
  std::erase(help, '`');
  return help;
}

void add_options(CLI::App& app, Invocation& invocation) {
  app.set_version_flag("--version", "gputally " GPUTALLY_VERSION);
  app.get_formatter()->column_width(32);
  const auto add = [&](std::string_view name, std::string_view value, const std::string& help) {
    const std::string flag = "--" + std::string(name);
    CLI::Option* option =
        value.empty() ? app.add_flag(flag)->description(help)
                      : app.add_option(flag)->description(help)->type_name(std::string(value));
    option->take_all()->each([&invocation, flag](const std::string& text) {
      invocation.settings.push_back({flag, text});
    });
  };
  add("config", "FILE", "Read options from FILE. Default: " + default_config_path() + ".");
  for (const OptionInfo& option : option_table()) add(option.name, option.value, help_of(option));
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

Invocation parse_command_line(int argc, const char* const* argv) {
  Invocation invocation;
  CLI::App app(
      "Says who holds each GPU, whether they use it, how long it has sat idle, and what starves "
      "it.\nWith no command it prints one table.",
      "gputally");
  add_options(app, invocation);
  app.fallthrough()->require_subcommand(0, 1);
  const auto add_command = [&](const char* name, const char* help) {
    return app.add_subcommand(name, help)->footer("See gputally --help for the other options.");
  };
  std::int64_t count = 0;
  for (CLI::App* command : {add_command("top", "The table, redrawn each interval."),
                            add_command("json", "One JSON object for each row and line.")}) {
    command->add_option("--count", count, "Stop after N reports.")
        ->type_name("N")
        ->check(CLI::Range(1, 1 << 30).description(""));
  }
  std::string signal = "stdin";
  add_command("telegraf", "Line protocol, for Telegraf's execd input.")
      ->add_option("--signal", signal,
                   "stdin: one report for each newline. none: one each interval.")
      ->transform(CLI::IsMember({"stdin", "none"}, CLI::ignore_case));
  add_command("metrics", "The metric catalogue.");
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
