// The config file, every option's value, and a table of framework clues.

#include "core/identity/frameworks.hpp"
#include "fuzzing.hpp"
#include "plugins/common/options/config_file.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  try {
    std::vector<Setting> settings = parse_config(take_until(input, kSeparator), "file");
    // These two would open whatever file the fuzzer names.
    std::erase_if(settings, [](const Setting& setting) {
      std::string key = lower_case(setting.key);
      std::erase_if(key, [](char c) { return c < 'a' || c > 'z'; });
      return key == "config" || key == "frameworks";
    });
    settings.push_back({"config", ""});
    const Options options = resolve_options(Frontend::CommandLine, settings);
    ensure(options.interval_or_default() > 0 && options.rules.sends_per_request > 0);
    for (const std::string& part : options.watch_cgroups)
      ensure(!part.empty() && !contains(part, "*"));
    Frameworks().add(input, "file");
  } catch (const std::invalid_argument& error) {
    ensure(printable(error.what()) == error.what());
  }
}
