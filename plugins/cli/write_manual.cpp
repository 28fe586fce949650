// A tool of the build: writes the man page and the shells' completions into a folder, from the
// same tables as --help.

#include <algorithm>
#include <fstream>

#include "core/support/text.hpp"
#include "plugins/common/options/flags.hpp"
#include "plugins/common/runtime/program.hpp"

namespace gputally {
namespace {

std::vector<OptionInfo> all_options() {
  std::vector<OptionInfo> options{config_option()};
  std::ranges::copy(option_table(), std::back_inserter(options));
  return options;
}

/// The options that only some commands have are in those commands' synopses.
std::vector<OptionInfo> options_to_complete() {
  std::vector<OptionInfo> options = all_options();
  for (const CommandInfo& command : kCommands) {
    for (std::string_view rest : split(command.arguments, '[')) {
      rest = take_until(rest, ']');
      if (!strip_prefix(rest, "--")) continue;
      const std::string_view name = take_word(rest);
      if (std::ranges::count(options, name, &OptionInfo::name) > 0) continue;
      options.push_back({name, trim(rest), "", "For some commands."});
    }
  }
  options.push_back({"help", "", "", "Print the options."});
  options.push_back({"version", "", "", "Print the version."});
  return options;
}

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string out;
  for (const char& c : text) out += c == from ? to : std::string_view(&c, 1);
  return out;
}

bool names_file(const OptionInfo& option) {
  return option.value == "FILE" || option.value == "PATH" || option.value == "DIR";
}

void write_man_page(std::ostream& out) {
  const auto roff = [](std::string_view text) { return "\\&" + replaced(text, '-', "\\-"); };
  out << ".TH GPUTALLY 1\n.SH NAME\ngputally \\- who holds each GPU, and whether they use it\n"
      << ".SH SYNOPSIS\n.B gputally\n[COMMAND] [OPTIONS]\n.SH DESCRIPTION\n"
      << kPurpose << "\nWith no command it measures for one interval and prints a table.\n"
      << "Run it as root, or as a member of the group\n.BR gputally .\n.SH COMMANDS\n";
  for (const CommandInfo& command : kCommands) {
    out << ".TP\n\\fB" << command.name << "\\fR " << roff(command.arguments) << '\n'
        << roff(command.help) << '\n';
  }
  out << ".SH OPTIONS\nEach is also a key in the config file, as in \\fBmax\\-owners = 100\\fR.\n";
  for (const OptionInfo& option : all_options()) {
    out << ".TP\n\\fB\\-\\-" << roff(option.name) << "\\fR " << option.value << '\n'
        << roff(help_of(option)) << '\n';
  }
  out << ".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nUnless empty, turns colour off.\n"
      << ".TP\n.B GPUTALLY_BPF_LOG\nIf set, shows why the kernel refuses the eBPF programs.\n"
      << ".SH EXIT STATUS\n2 for a bad option or file, and 1 for any other failure, or if the "
         "doctor "
      << "finds something to mend.\n.SH SEE ALSO\nThe manual in\n.IR /usr/share/doc/gputally .\n";
}

void write_bash_completion(std::ostream& out) {
  std::string words;
  out << "# bash completion for gputally\n_gputally() {\n  local words\n  case $3 in\n"
      << "    record) return ;;\n";
  for (const OptionInfo& option : options_to_complete()) {
    words.append(" --").append(option.name);
    if (option.value.empty()) continue;
    out << "    --" << option.name << ") ";
    if (contains(option.value, "|")) {
      out << "words='" << replaced(option.value, '|', " ") << "' ;;\n";
    } else {
      out << (names_file(option) ? "return" : "words=") << " ;;\n";
    }
  }
  for (const CommandInfo& command : kCommands) words.append(" ").append(command.name);
  out << "    *) words='" << trim(words) << "' ;;\n  esac\n  compopt +o default 2>/dev/null\n"
      << "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
      << "complete -o default -F _gputally gputally\n";
}

void write_zsh_completion(std::ostream& out) {
  out << "#compdef gputally\n_arguments";
  for (const OptionInfo& option : options_to_complete()) {
    const std::string help = replaced(replaced(option.help, '`', ""), '\'', "'\\''");
    out << " \\\n  '*--" << option.name << '[' << replaced(help, ':', "\\:") << ']';
    if (!option.value.empty()) out << ": :" << (names_file(option) ? "_files" : "");
    if (contains(option.value, "|")) out << '(' << replaced(option.value, '|', " ") << ')';
    out << '\'';
  }
  out << " \\\n  '1:command:(";
  for (const CommandInfo& command : kCommands) out << ' ' << command.name;
  out << ")' '2:file:_files'\n";
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) {
  using namespace gputally;
  if (argc != 2) return 2;
  return run_program([&] {
    const auto write = [&](const char* name, void (*writer)(std::ostream&)) {
      std::ofstream file(std::string(argv[1]) + '/' + name);
      file.exceptions(std::ios::failbit | std::ios::badbit);
      writer(file);
      file.close();
    };
    write("gputally.1", write_man_page);
    write("gputally.bash", write_bash_completion);
    write("_gputally", write_zsh_completion);
    return 0;
  });
}
