#include "bpf/bpf_source.hpp"

#include "bpf/syscall_table.hpp"
#include "bpf/tracer.hpp"

namespace gputally {
namespace {

Health explain(Errno error) {
  if (error.code == EPERM) {
    return {Status::Denied,
            "reading /proc instead, with no syscall, ioctl or request fields: grant CAP_BPF and "
            "CAP_PERFMON, or run as root"};
  }
  if (::access("/sys/kernel/btf/vmlinux", F_OK) != 0) {
    return {Status::Absent,
            "reading /proc instead: this kernel has no BTF (CONFIG_DEBUG_INFO_BTF)"};
  }
  return {Status::Failed, "reading /proc instead: the kernel refused the programs (" +
                              error.message() + "); set GPUTALLY_BPF_LOG=1 to see why"};
}

/// Of descriptors, memory or threads, which may pass.
bool is_shortage(int code) {
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == EAGAIN;
}

}  // namespace

BpfSource::BpfSource(std::shared_ptr<Host> host, Settings settings)
    : host_(std::move(host)),
      syscall_names_(std::make_shared<std::vector<std::string>>(bpf::syscall_names())) {
  try {
    health_ = start(settings);
  } catch (const std::system_error& error) {
    health_ = {Status::Failed, std::string("reading /proc instead: ") + error.what()};
  }
}

BpfSource::~BpfSource() = default;

Health BpfSource::start(Settings settings) {
  if (!settings.enabled) return {Status::Absent, "turned off by --bpf off"};
  if (!host_->proc_is_ours) {
    return {Status::Absent,
            "reading files instead: the host root's /proc is not of gputally's own PID namespace"};
  }
  gt_config config{.pid_namespace = static_cast<__u32>(own_pid_namespace()),
                   .self_pid = static_cast<__u32>(::getpid()),
                   .watching = host_->memberships.watching(),
                   .requests = host_->settings.requests,
                   .histogram = settings.histogram};
  bpf::classify_syscalls(config);

  Health health;
  bool hooks = settings.hooks;
  if (settings.histogram && !hooks) health.reason = "--runqueue-histogram needs --bpf trace";
  auto programs = bpf::Programs::load(config, hooks);
  if (!programs && hooks) {
    health.reason = "no syscall, ioctl or request fields: the kernel refused the hooks (" +
                    programs.error().message() +
                    "); they need Linux 5.13, or 5.18 on arm64, and GPUTALLY_BPF_LOG=1 shows why";
    hooks = false;
    programs = bpf::Programs::load(config, hooks);
  }
  if (!programs) return explain(programs.error());
  tracer_ = std::make_unique<bpf::Tracer>(*host_, std::move(*programs), config, hooks);
  host_->take_cgroup_paths_from(CgroupOrigin::Top);
  return health;
}

Health BpfSource::collect(Snapshot& snapshot) {
  if (!tracer_) return health_;
  snapshot.syscall_names = syscall_names_;
  host_->tasks_read = snapshot.spoiled = true;
  try {
    drop(tracer_->read(snapshot));
    snapshot.spoiled = false;
  } catch (const std::system_error& error) {
    if (is_shortage(error.code().value())) throw;
    host_->tasks_read = snapshot.spoiled = false;
    // /proc tells start times less finely, so it cannot take up these processes.
    tracer_.reset();
    host_->processes.clear();
    host_->take_cgroup_paths_from_proc();
    health_ = {Status::Failed, std::string("reading /proc instead: ") + error.what()};
  }
  return health_;
}

}  // namespace gputally
