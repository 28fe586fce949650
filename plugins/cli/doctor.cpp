#include "plugins/cli/doctor.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "core/support/text.hpp"
#include "plugins/common/encoding/holdings.hpp"
#include "plugins/common/options/config_file.hpp"

namespace gputally {
namespace {

constexpr std::size_t kSubjectWidth = 12;
constexpr std::size_t kIndent = 6;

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
    out += paint(finding.state, finding.healthy() ? tone : Tone::Bad, screen) + '\n';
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

using Json = nlohmann::ordered_json;

Json findings_as_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    Json problems = Json::array();
    for (const Fault& fault : finding.faults) {
      problems.push_back({{"why", fault.why}, {"commands", fault.commands}});
    }
    list.push_back({{"name", finding.subject},
                    {"state", finding.state},
                    {"healthy", finding.healthy()},
                    {"remark", finding.remark},
                    {"problems", problems}});
  }
  return list;
}

std::vector<Finding> judge_agents(std::vector<Finding> found,
                                  const std::vector<std::string>& required) {
  if (required.empty()) {
    for (Finding& finding : found) {
      if (finding.in_use) continue;
      finding.state = "not in use";
      finding.remark = "That is no fault. To use it for gputally:";
    }
    return found;
  }
  std::vector<Finding> judged;
  for (const std::string& agent : std::set(required.begin(), required.end())) {
    const auto known = std::ranges::find(found, agent, &Finding::subject);
    Finding& finding =
        judged.emplace_back(known != found.end() ? *known : Finding{agent, "not installed"});
    finding.in_use = true;
    if (finding.state == "not installed") finding.faults.push_back({"--agent requires it"});
  }
  return judged;
}

}  // namespace

bool Diagnosis::healthy() const {
  return std::ranges::all_of(sources, &Finding::healthy) &&
         std::ranges::all_of(agents, &Finding::healthy);
}

Diagnosis diagnose(const Report& report, const Options& options,
                   const std::vector<std::string>& required_agents,
                   const std::string& watch_warning) {
  Diagnosis diagnosis{.gpus = of_kind(report, Kind::Device).size(),
                      .owners = of_kind(report, Kind::Owner).size(),
                      .agents = judge_agents(examine_agents(options), required_agents)};
  for (const Row* row : of_kind(report, Kind::Source)) {
    const Status status = status_of(*row);
    const std::string_view word = catalogue::kStatuses.at(static_cast<std::size_t>(status));
    Finding& finding = diagnosis.sources.emplace_back(
        Finding{std::string(row->text("source")), std::string(word)});
    const Cause cause = cause_named(row->text("cause"));
    Fault fault{
        std::string(row->text("reason")), commands_for(cause, report, options),
        cause == Cause::SlowStart || cause == Cause::Starting || cause == Cause::PressureOff};
    if (status > Status::Absent || !fault.commands.empty()) {
      finding.faults.push_back(std::move(fault));
    } else {
      finding.remark = fault.why;
    }
    // The cgroup may be made later, so the host is healthy.
    if (finding.subject == "cgroup" && !watch_warning.empty()) {
      finding.faults.push_back({watch_warning, {"systemd-cgls  # and compare the names"}, true});
    }
  }
  return diagnosis;
}

std::string to_text(const Diagnosis& diagnosis, Screen screen) {
  return section("Sources", diagnosis.sources, screen) + '\n' +
         section("Agents", diagnosis.agents, screen) + '\n' +
         wrap("It sees " + counted(diagnosis.gpus, "GPU") + " and " +
                  counted(diagnosis.owners, "owner") +
                  (diagnosis.healthy() ? ". Nothing needs mending." : "."),
              screen.width);
}

std::string to_json(const Diagnosis& diagnosis) {
  const Json whole{{"healthy", diagnosis.healthy()},
                   {"gpus", diagnosis.gpus},
                   {"owners", diagnosis.owners},
                   {"sources", findings_as_json(diagnosis.sources)},
                   {"agents", findings_as_json(diagnosis.agents)}};
  // A path in an agent's configuration need not be UTF-8.
  return whole.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::vector<std::string> settings_in(std::string_view text) {
  std::vector<std::string> settings;
  for (std::string_view line : split(text, '\n'))
    settings.emplace_back(trim(take_until(line, '#')));
  return settings;
}

std::vector<std::string> read_settings(const std::vector<std::filesystem::path>& places,
                                       std::vector<Fault>& faults) {
  std::vector<std::string> settings;
  const auto read = [&](const std::filesystem::path& file) {
    try {
      const std::string text =
          read_text_file(file.string(), "cannot tell what is set", kLargestConfigMib);
      std::ranges::move(settings_in(text), std::back_inserter(settings));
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
