#include "plugins/cli/doctor.hpp"

#include <set>

#include "core/support/text.hpp"
#include "plugins/common/encoding/holdings.hpp"
#include "plugins/common/options/config_file.hpp"

namespace gputally {
namespace {

constexpr std::size_t kSubjectWidth = 12;
constexpr std::size_t kIndent = 6;
constexpr std::size_t kLargestConfigMib = 16;

std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string indented(std::string_view text, Screen screen) {
  const std::string lines =
      wrap(printable(text), screen.width > 2 * kIndent ? screen.width - kIndent : 0);
  std::string out;
  for (const std::string_view line : split(lines, '\n'))
    out.append(kIndent, ' ').append(line).append("\n");
  return out;
}

std::string section(std::string_view title, const std::vector<Finding>& findings, Screen screen) {
  std::string out = paint(title, Tone::Strong, screen) + '\n';
  std::set<std::string> given;
  for (const Finding& finding : findings) {
    const Tone tone = finding.state == "ok" ? Tone::Good : Tone::Plain;
    out += "  " + finding.subject + std::string(kSubjectWidth - finding.subject.size(), ' ');
    out += paint(finding.state, finding.faults.empty() ? tone : Tone::Bad, screen) + '\n';
    out += indented(finding.remark, screen);
    for (const Fault& fault : finding.faults) {
      out += indented(fault.why, screen);
      // A command stays on one line, so that it can be copied.
      for (const std::string& command : fault.commands) {
        if (!given.insert(command).second) continue;
        out += std::string(kIndent, ' ') + paint("$ " + printable(command), Tone::Strong, screen) +
               '\n';
      }
    }
  }
  return out;
}

}  // namespace

bool Diagnosis::healthy() const {
  const auto sound = [](const Finding& finding) { return finding.faults.empty(); };
  return std::ranges::all_of(sources, sound) && std::ranges::all_of(agents, sound);
}

Diagnosis diagnose(const Report& report, const Options& options) {
  Diagnosis diagnosis{.agents = examine_agents(options)};
  diagnosis.seen = "It sees " + counted(of_kind(report, Kind::Device).size(), "GPU") + " and " +
                   counted(of_kind(report, Kind::Owner).size(), "owner") + '.';
  for (const Row* row : of_kind(report, Kind::Source)) {
    const Status status = status_of(*row);
    const std::string_view word = catalogue::kStatuses.at(static_cast<std::size_t>(status));
    Finding& finding = diagnosis.sources.emplace_back(
        Finding{std::string(row->text("source")), std::string(word)});
    Fault fault{std::string(row->text("reason"))};
    if (!fault.why.empty()) fault.commands = commands_for(*row, report, options);
    if (status > Status::Absent || !fault.commands.empty()) {
      finding.faults.push_back(std::move(fault));
    } else {
      finding.remark = fault.why;
    }
  }
  return diagnosis;
}

std::string to_text(const Diagnosis& diagnosis, Screen screen) {
  return section("Sources", diagnosis.sources, screen) + '\n' +
         section("Agents", diagnosis.agents, screen) + '\n' +
         wrap(diagnosis.seen + (diagnosis.healthy() ? " Nothing needs mending." : ""),
              screen.width);
}

std::vector<std::string> read_settings(const std::vector<std::filesystem::path>& places,
                                       std::vector<Fault>& faults) {
  std::vector<std::string> settings;
  const auto read = [&](const std::filesystem::path& file) {
    try {
      const std::string text =
          read_text_file(file.string(), "cannot tell what is set", kLargestConfigMib);
      for (std::string_view line : split(text, '\n'))
        settings.emplace_back(trim(take_until(line, '#')));
    } catch (const std::invalid_argument& error) {
      faults.push_back({error.what() + std::string(". Ask the doctor as an administrator")});
    }
  };
  std::error_code ignored;
  for (const auto& place : places) {
    if (std::filesystem::is_regular_file(place, ignored)) read(place);
    for (const auto& entry : std::filesystem::directory_iterator(place, ignored)) {
      if (entry.path().extension() == ".conf" && entry.is_regular_file(ignored)) read(entry);
    }
  }
  return settings;
}

bool has_setting(const std::vector<std::string>& settings,
                 std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(settings, [&](const std::string& setting) {
    const std::string line = lower_case(setting);
    return std::ranges::all_of(words, [&](std::string_view word) { return contains(line, word); });
  });
}

}  // namespace gputally
