#include "bpf/bpf_reader.hpp"
#include "core/linux/linux_sampler.hpp"
#include "core/support/memory.hpp"
#include "plugins/common/runtime/platform.hpp"
#include "plugins/common/runtime/privileges_linux.hpp"

namespace gputally {
namespace {

BpfReader::Settings tracing_settings(const Options& options) {
  const bool has_budget = options.bpf == BpfMode::Auto && !options.runqueue_histogram;
  return {.enabled = options.bpf != BpfMode::Off,
          .hooks = options.bpf == BpfMode::Auto || options.bpf == BpfMode::Trace,
          .budget = has_budget ? std::optional(options.overhead_percent / 100) : std::nullopt,
          .histogram = options.runqueue_histogram,
          .requests = options.requests,
          .watch = options.watch_cgroups};
}

}  // namespace

void serve_as_child_if_asked() {}

std::unique_ptr<Sampler> make_sampler(const Options& options) {
  LinuxSampler::Settings settings{.root = options.host_root,
                                  .watch = options.watch_cgroups,
                                  .release_file = options.release_file,
                                  .job_map = options.job_map_dir,
                                  .requests = options.requests,
                                  .deadline = options.deadline()};
  for (const std::string& path : options.devices) {
    settings.extra_gpus.push_back(options.waits_for_devices
                                      ? Gpu{.id = path}
                                      : extra_gpu(*open_host_directory(options.host_root), path));
  }
  settings.frameworks.add(options.frameworks, "frameworks: " + options.frameworks_path);

  // collectd's privileges and its heap are the daemon's affair.
  const bool own_program = options.frontend != Frontend::Collectd;
  if (own_program) {
    use_one_heap();
    raise_privileges(options);
  }
  const auto host = std::make_shared<const Host>(options.host_root);
  auto tracing = std::make_unique<BpfReader>(host, tracing_settings(options));
  auto sampler = std::make_unique<LinuxSampler>(host, std::move(tracing), std::move(settings));
  if (own_program) lower_privileges();
  return sampler;
}

}  // namespace gputally
