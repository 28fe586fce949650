#include "core/linux/allocations/gres_parser.hpp"

#include <algorithm>
#include <map>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kMostNames = 65536;

/// The numbers of `01-03,07`, with their leading zeros.
std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (std::string_view range : split(ranges, ',')) {
    const std::string_view first = take_until(range, '-');
    const auto from = parse_number<std::uint32_t>(first);
    const auto to = range.empty() ? from : parse_number<std::uint32_t>(range);
    if (!from || !to) continue;
    for (std::uint64_t number = *from; number <= *to && numbers.size() < kMostNames; ++number) {
      std::string digits = std::to_string(number);
      digits.insert(0, first.size() - std::min(first.size(), digits.size()), '0');
      numbers.push_back(std::move(digits));
    }
  }
  return numbers;
}

/// The files of one MIG instance are its GPU's node and those that give access to the instance.
std::string id_of(const std::vector<std::string>& files, std::string_view mig_minors) {
  for (const std::string& file : files) {
    std::string_view minor = base_name(file);
    if (!strip_prefix(minor, "nvidia-cap")) continue;
    for (std::string_view line : split(mig_minors, '\n')) {
      const auto steps = split(take_word(line), '/');
      if (trim(line) != minor || steps.size() < 3) continue;
      return std::string(base_name(files.front())) + '/' + std::string(steps[1]);
    }
  }
  return files.empty() ? "" : std::string(base_name(files.front()));
}

/// The settings of the next line, by their keys in lower case. A backslash continues a line.
std::map<std::string, std::string> take_settings(std::string_view& text) {
  std::map<std::string, std::string> settings;
  for (bool goes_on = true; goes_on && !text.empty();) {
    std::string_view line = take_until(text, '\n');
    line = trim(take_until(line, '#'));
    goes_on = strip_suffix(line, "\\");
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
      const std::string key = lower_case(take_until(word, '='));
      std::erase(settings[key] = word, '"');
    }
  }
  return settings;
}

}  // namespace

std::vector<std::string> expand_slurm_list(std::string_view list) {
  constexpr std::size_t kLongestName = 256;
  std::vector<std::string> all;
  while (!list.empty() && all.size() < kMostNames) {
    std::vector<std::string> names{""};
    while (!list.empty() && !strip_prefix(list, ",")) {
      std::vector<std::string> endings;
      if (strip_prefix(list, "[")) {
        endings = expand_ranges(take_until(list, ']'));
      } else {
        endings.emplace_back(list.substr(0, list.find_first_of("[,")));
        list.remove_prefix(endings.front().size());
      }
      std::vector<std::string> longer;
      for (const std::string& name : names) {
        for (std::size_t i = 0; i < endings.size() && longer.size() < kMostNames; ++i) {
          longer.push_back((name + endings[i]).substr(0, kLongestName));
        }
      }
      names = std::move(longer);
    }
    all.insert(all.end(), names.begin(), names.end());
  }
  return all;
}

std::vector<std::string> parse_gres_conf(std::string_view text, std::string_view node,
                                         std::string_view mig_minors) {
  std::vector<std::string> ids;
  std::string everywhere = "off";
  std::string here;
  while (!text.empty() && ids.size() < kMostNames) {
    auto settings = take_settings(text);
    const bool names_nodes = settings.contains("nodename");
    if (names_nodes && std::ranges::count(expand_slurm_list(settings["nodename"]), node) == 0) {
      continue;
    }
    if (settings.contains("autodetect")) {
      (names_nodes ? here : everywhere) = lower_case(settings["autodetect"]);
    }
    // Lines for `shard` and `mps` share a GPU that has its own line.
    if (lower_case(settings["name"]) != "gpu") continue;
    for (const std::string& file : expand_slurm_list(settings["file"] + settings["files"])) {
      ids.emplace_back(base_name(file));
    }
    if (settings.contains("multiplefiles")) {
      ids.push_back(id_of(expand_slurm_list(settings["multiplefiles"]), mig_minors));
    }
  }
  if ((here.empty() ? everywhere : here) != "off") ids.clear();
  return ids;
}

}  // namespace gputally
