#include <algorithm>
#include <cstdlib>

#include "core/gpu/nvml/child/server.hpp"
#include "plugins/common/runtime/platform.hpp"
#include "windows/windows_sampler.hpp"

namespace gputally {

void serve_as_child_if_asked() {
  if (__argc > 2 && std::string_view(__argv[1]) == nvml::kChildArgument) {
    nvml::serve_nvml({__argv + 2, __argv + __argc});
  }
}

std::string check_watch_list(const Options& options) {
  const auto& entries = options.watch_cgroups;
  if (entries.empty() || std::ranges::count(entries, "/") > 0) return {};
  return "watch-cgroups: Windows has no cgroups, so only the entry / covers anything";
}

std::unique_ptr<Sampler> make_sampler(const Options& options) {
  Frameworks frameworks;
  frameworks.add(options.frameworks, "frameworks: " + options.frameworks_path);
  const bool covers_all = std::ranges::count(options.watch_cgroups, "/") > 0;
  return std::make_unique<WindowsSampler>(covers_all, std::move(frameworks), options.release_file,
                                          options.deadline());
}

}  // namespace gputally
