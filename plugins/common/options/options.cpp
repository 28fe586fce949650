#include "plugins/common/options/options.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <set>
#include <stdexcept>
#include <utility>

#include "core/support/text.hpp"
#include "plugins/common/encoding/metric_selection.hpp"
#include "plugins/common/options/config_file.hpp"

namespace gputally {
namespace {

/// `watch-cgroups`, `watch_cgroups` and `WatchCgroups` are one key.
std::string letters_of(std::string_view key) {
  std::string letters = lower_case(key);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return letters;
}

std::size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char c : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == other[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

[[noreturn]] void refuse(const Setting& setting, const std::string& problem) {
  const std::string where = setting.origin.empty() ? "" : setting.origin + ": ";
  throw std::invalid_argument(
      printable(where + std::string(truncate_utf8(setting.key, 80)) + ": " + problem));
}

const OptionInfo& find_option(const Setting& setting) {
  const std::string key = letters_of(setting.key);
  const OptionInfo& nearest = *std::ranges::min_element(
      option_table(), {},
      [&](const OptionInfo& option) { return edit_distance(key, letters_of(option.name)); });
  const std::string name = letters_of(nearest.name);
  if (name == key) return nearest;
  // A name that shares under half of its letters is no hint.
  const bool is_near = 2 * edit_distance(key, name) <= std::max(key.size(), name.size());
  refuse(setting, is_near ? "no such option; the nearest is " + std::string(nearest.name)
                          : "no such option; `gputally --help` lists them");
}

/// A list that one layer gives replaces that of the layers below.
void apply_layer(const std::vector<Setting>& layer, Options& options) {
  std::set<std::string_view> given;
  for (const Setting& setting : layer) {
    const OptionInfo& option = find_option(setting);
    if (given.insert(option.name).second && option.list != nullptr) (options.*option.list).clear();
    const std::string text =
        option.list != nullptr ? setting.written.value_or(setting.value) : setting.value;
    try {
      option.set(options, setting.bare && option.value.empty() ? "on" : text);
    } catch (const std::invalid_argument& error) {
      refuse(setting, error.what() + (", not \"" + std::string(truncate_utf8(text, 80))) + '"');
    }
  }
}

Options defaults(Frontend frontend) {
  Options options{.frontend = frontend};
  if (frontend == Frontend::CommandLine) return options;
  options.waits_for_devices = true;
  // collectd never deletes the RRD files of a PID.
  options.rules.processes = frontend == Frontend::Collectd ? ProcessRows::None : ProcessRows::Gpu;
  options.rules.max_processes = 256;
  options.rules.max_owners = 512;
  options.rules.max_syscalls = 8;
  return options;
}

std::vector<Setting> from_environment(Frontend frontend) {
  std::vector<Setting> settings;
  const auto take = [&](const char* variable, const char* key) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
    if (value != nullptr && *value != '\0') settings.push_back({key, value, variable});
  };
  take("WATCH_CGROUPS", "watch-cgroups");
  if (frontend == Frontend::Netdata) take("NETDATA_HOST_PREFIX", "host-root");
  return settings;
}

}  // namespace

Options resolve_options(Frontend frontend, const std::vector<Setting>& settings) {
  std::error_code ignored;
  std::string config = default_config_path();
  if (!std::filesystem::exists(config, ignored)) config.clear();
  std::vector<Setting> own;
  for (const Setting& setting : settings) {
    if (letters_of(setting.key) == "config") {
      config = setting.value;
    } else {
      own.push_back(setting);
    }
  }

  Options options = defaults(frontend);
  apply_layer(from_environment(frontend), options);
  if (!config.empty()) apply_layer(parse_config(read_text_file(config, "config"), config), options);
  apply_layer(own, options);
  if (MetricSelection(options.metrics).empty()) {
    throw std::invalid_argument("metrics: the patterns with ! drop all that the others choose");
  }
  if (!options.frameworks_path.empty()) {
    options.frameworks = read_text_file(options.frameworks_path, "frameworks");
  }
  return options;
}

}  // namespace gputally
