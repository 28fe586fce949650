#include "core/identity/frameworks.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "core/support/text.hpp"
#include "embedded/frameworks_table.hpp"

namespace gputally {
namespace {

/// People name environments for the framework that they are about, so the prefix is no clue.
std::string_view below_prefix(std::string_view path) {
  for (const std::string_view start : {"-packages/", "/lib/", "/lib64/", "/bin/"}) {
    if (contains(path, start)) return path.substr(path.rfind(start));
  }
  return path;
}

/// Each clue is looked for in this much of the end of a library's path.
constexpr std::size_t kMostOfPath = 256;

constexpr std::array<std::string_view, 7> kOptionsWithValues{
    "-W", "-X", "-cp", "-classpath", "--class-path", "--add-opens", "--add-modules"};

bool is_interpreter(std::string_view program) {
  return program.starts_with("python") || program.starts_with("pypy") || program == "java" ||
         program == "bash" || program == "sh" || program == "node" || program == "perl";
}

}  // namespace

Frameworks::Frameworks() {
  add(embedded::frameworks_table(), "the built-in table");
}

void Frameworks::add(std::string_view table, std::string_view origin) {
  const std::map<std::string, Kind> kinds{
      {"library", Kind::Library}, {"program", Kind::Program}, {"argument", Kind::Argument}};
  for (int number = 1; !table.empty(); ++number) {
    std::string_view line = trim(take_until(table, '\n'));
    if (line.empty() || line.front() == '#') continue;
    const std::string_view name = take_word(line);
    const auto rank = parse_number<int>(take_word(line));
    const auto kind = kinds.find(lower_case(take_word(line)));
    if (rank <= 0 || kind == kinds.end() || trim(line).empty()) {
      throw std::invalid_argument(std::string(origin) + ", line " + std::to_string(number) +
                                  ": expected a name, a rank above 0, one of library, program and "
                                  "argument, and the text to look for");
    }
    clues_.push_back({{std::string(name), *rank}, kind->second, lower_case(trim(line))});
  }
}

void Frameworks::match(Kind kind, std::string_view subject, Framework& best) const {
  const std::string lower = lower_case(subject);
  for (const Clue& clue : clues_) {
    if (clue.kind != kind || clue.framework.rank <= best.rank) continue;
    std::string_view text = clue.text;
    bool fits = false;
    if (kind == Kind::Library) {
      fits = contains(lower, text);
    } else {
      fits = strip_suffix(text, "*") ? lower.starts_with(text) : lower == text;
    }
    if (fits) best = clue.framework;
  }
}

Framework Frameworks::from_maps(std::string_view maps) const {
  Framework best;
  std::string_view previous;
  while (!maps.empty()) {
    std::string_view line = take_until(maps, '\n');
    take_word(line);
    const bool is_code = contains(take_word(line), "x");
    const auto slash = line.find('/');
    if (slash == std::string_view::npos || line.substr(slash) == previous) continue;
    // A mapped model or cache file in a folder named for a framework is no clue.
    const std::string_view path = line.substr(slash);
    if (!is_code && !contains(base_name(path), ".so")) continue;
    previous = path;
    const std::string_view rest = below_prefix(path);
    match(Kind::Library, rest.substr(rest.size() - std::min(rest.size(), kMostOfPath)), best);
  }
  return best;
}

Framework Frameworks::from_arguments(std::string_view cmdline) const {
  std::vector<std::string_view> words = split(cmdline, '\0');
  // A process that sets its title has one string, with spaces between the words.
  if (words.size() == 1) words = split(words.front(), ' ');
  Framework best;
  if (words.empty()) return best;
  const std::string program = lower_case(base_name(words.front()));
  match(Kind::Program, program, best);
  if (!is_interpreter(program)) return best;
  for (std::size_t i = 1; i < words.size() && words[i] != "-c"; ++i) {
    if (std::ranges::count(kOptionsWithValues, words[i]) > 0) {
      ++i;
    } else if (!words[i].starts_with('-')) {
      const bool is_module = words[i - 1] == "-m" || program == "java";
      match(is_module ? Kind::Argument : Kind::Program, base_name(words[i]), best);
      break;
    }
  }
  return best;
}

}  // namespace gputally
