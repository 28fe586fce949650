#include <algorithm>
#include <filesystem>

#include "core/gpu/nvml/nvml_source.hpp"
#include "plugins/common/runtime/platform.hpp"
#include "windows/pdh_source.hpp"
#include "windows/process_source.hpp"

namespace gputally {

Sources make_sources(const Options& options) {
  Frameworks frameworks;
  frameworks.add(options.frameworks, "frameworks: " + options.frameworks_path);
  const bool covers_all = std::ranges::count(options.watch_cgroups, "/") > 0;
  const auto outlook = [file = options.release_file] {
    // Under WDDM the counters know the processes, and NVML does not.
    nvml::Outlook wanted{.devices_only = true};
    std::error_code ignored;
    if (std::filesystem::exists(file, ignored)) wanted.released_by = file;
    return wanted;
  };

  Sources sources;
  sources.push_back(std::make_unique<NvmlSource>(outlook, options.deadline()));
  sources.push_back(std::make_unique<PdhSource>(options.deadline()));
  sources.push_back(
      std::make_unique<ProcessSource>(covers_all, std::move(frameworks), options.deadline()));
  return sources;
}

}  // namespace gputally
