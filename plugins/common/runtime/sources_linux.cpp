#include "bpf/bpf_source.hpp"
#include "core/gpu/nvml/nvml_source.hpp"
#include "core/linux/cgroup_source.hpp"
#include "core/linux/devices_source.hpp"
#include "core/linux/drm_source.hpp"
#include "core/linux/holders_source.hpp"
#include "core/linux/identity_source.hpp"
#include "core/linux/net_source.hpp"
#include "core/linux/proc_source.hpp"
#include "plugins/common/runtime/platform.hpp"
#include "plugins/common/runtime/privileges_linux.hpp"

namespace gputally {
namespace {

nvml::Outlook outlook_of(const Host& host, const std::string& release_file) {
  nvml::Outlook outlook;
  for (const Gpu& gpu : host.nodes.gpus) {
    if (gpu.family == Gpu::Family::Nvidia)
      outlook.gpus.push_back({gpu.id, gpu.pci_address, gpu.leave_alone});
  }
  if (host.root->exists_for_caller("./" + release_file)) outlook.released_by = release_file;
  // A driver gives the PIDs of the host or of its caller, depending on its version.
  outlook.foreign_pids = host.proc->is_procfs() && own_pid_namespace() != 0;
  return outlook;
}

}  // namespace

Sources make_sources(const Options& options) {
  std::vector<Gpu> extra;
  extra.reserve(options.devices.size());
  for (const std::string& path : options.devices) {
    extra.push_back(extra_gpu(*open_host_directory(options.host_root), path));
  }
  // collectd's privileges are the daemon's affair.
  const bool own_program = options.frontend != Frontend::Collectd;
  if (own_program) raise_privileges(options);

  const Nanos deadline = options.deadline();
  const auto host = std::make_shared<Host>(Host::Settings{.root = options.host_root,
                                                          .watch = options.watch_cgroups,
                                                          .requests = options.requests,
                                                          .deadline = deadline});
  Frameworks frameworks;
  frameworks.add(options.frameworks, "frameworks: " + options.frameworks_path);

  // Each builds on those before it: which nodes are GPUs, whom the driver names, all the tasks,
  // which of them are covered and under what name, and then what else is known of those.
  Sources sources;
  sources.push_back(std::make_unique<DevicesSource>(host, std::move(extra)));
  sources.push_back(std::make_unique<NvmlSource>(
      [host, file = options.release_file] { return outlook_of(*host, file); }, deadline));
  sources.push_back(std::make_unique<BpfSource>(
      host, BpfSource::Settings{.enabled = options.bpf != BpfMode::Off,
                                .hooks = options.bpf == BpfMode::Trace,
                                .histogram = options.runqueue_histogram}));
  sources.push_back(std::make_unique<ProcSource>(host));
  sources.push_back(std::make_unique<IdentitySource>(host, std::move(frameworks)));
  sources.push_back(std::make_unique<CgroupSource>(host));
  sources.push_back(std::make_unique<NetSource>(host));
  sources.push_back(std::make_unique<DrmSource>(host));
  sources.push_back(std::make_unique<HoldersSource>(host));
  if (own_program) lower_privileges();
  return sources;
}

}  // namespace gputally
