// The rules are in systemd.unit(5), systemd.syntax(7) and systemd.exec(5).

#include "plugins/cli/units_linux.hpp"

#include <array>
#include <filesystem>
#include <map>

#include "core/support/text.hpp"
#include "plugins/cli/grants_linux.hpp"

namespace gputally {
namespace {

namespace fs = std::filesystem;

/// A file in an earlier folder hides one of the same name in a later folder.
constexpr std::array kUnitFolders{"etc/systemd/system", "run/systemd/system",
                                  "usr/local/lib/systemd/system", "usr/lib/systemd/system",
                                  "lib/systemd/system"};
constexpr Capabilities kEvery = ~Capabilities{0};

/// The first list sets the bounding set, and later ones add to it, or after `~` take from it. An
/// empty list starts again.
Capabilities with_list(Capabilities set, std::string_view list) {
  const bool inverted = strip_prefix(list, "~");
  const Capabilities named = capabilities_named(list);
  if (trim(list).empty()) return inverted ? kEvery : 0;
  // The top bit is no capability. It goes with any list, even one that names none of ours.
  if (inverted) return set & ~named & (kEvery >> 1U);
  return set == kEvery ? named : set | named;
}

}  // namespace

void apply_unit_file(std::string_view text, UnitLimits& limits) {
  std::string joined;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (line.starts_with('#') || line.starts_with(';')) continue;
    const bool continues = strip_suffix(line, "\\");
    joined.append(line).append(continues ? " " : "\n");
  }
  for (std::string_view value : split(joined, '\n')) {
    const std::string_view key = trim(take_until(value, '='));
    value = trim(value);
    if (key == "CapabilityBoundingSet") limits.bounding_set = with_list(limits.bounding_set, value);
    if (key == "NoNewPrivileges") {
      const std::string word = lower_case(value);
      limits.no_new_privileges = word == "yes" || word == "true" || word == "on" || word == "1";
    }
  }
}

std::optional<UnitLimits> read_unit_limits(const Directory& root, const std::string& unit) {
  std::optional<fs::path> main_file;
  std::map<std::string, fs::path> drop_ins;
  for (const fs::path folder : kUnitFolders) {
    if (!main_file && root.status(folder / unit)) main_file = folder / unit;
    const fs::path more = folder / (unit + ".d");
    for (const std::string& name : root.list(more).or_empty()) {
      if (name.ends_with(".conf")) drop_ins.try_emplace(name, more / name);
    }
  }
  if (!main_file) return std::nullopt;
  UnitLimits limits;
  apply_unit_file(root.read(*main_file).or_empty(), limits);
  for (const auto& [name, path] : drop_ins) apply_unit_file(root.read(path).or_empty(), limits);
  return limits;
}

}  // namespace gputally
