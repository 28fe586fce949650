#include "bpf/bpf_reader.hpp"

#include "bpf/refusal.hpp"
#include "bpf/syscall_table.hpp"
#include "bpf/tracer.hpp"

namespace gputally {
namespace {

/// A shortage of descriptors, memory or threads may pass.
bool is_shortage(int code) {
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == EAGAIN;
}

Health given_up(const std::system_error& error) {
  return {Status::Failed, Cause::Error, std::string("reading /proc instead: ") + error.what()};
}

}  // namespace

BpfReader::BpfReader(std::shared_ptr<const Host> host, const Settings& settings)
    : host_(std::move(host)),
      syscall_names_(std::make_shared<std::vector<std::string>>(bpf::syscall_names())) {
  try {
    health_ = start(settings);
  } catch (const std::system_error& error) {
    health_ = given_up(error);
  }
}

BpfReader::~BpfReader() = default;

Health BpfReader::start(const Settings& settings) {
  if (!settings.enabled) return {Status::Absent, Cause::TurnedOff, "turned off by --bpf off"};
  if (!host_->proc_is_ours) {
    return {Status::Absent, Cause::PidNamespace,
            "reading files instead: the host root's /proc is not of gputally's own PID namespace"};
  }
  gt_config config{.pid_namespace = static_cast<__u32>(own_pid_namespace()),
                   .self_pid = static_cast<__u32>(::getpid()),
                   .watching = !settings.watch.empty(),
                   .requests = settings.requests,
                   .histogram = settings.histogram};
  bpf::classify_syscalls(config);

  Health health;
  bool hooks = settings.hooks;
  if (settings.histogram && !hooks) {
    health = {Status::Ok, Cause::TurnedOff, "--runqueue-histogram needs --bpf auto or trace"};
  }
  auto programs = bpf::Programs::load(config, hooks);
  if (!programs && hooks) {
    health = {Status::Ok, Cause::BpfRefused,
              "no syscall, ioctl or request fields: the kernel refused the hooks (" +
                  programs.error().message() +
                  "); they need Linux 5.13, or 5.18 on arm64, and GPUTALLY_BPF_LOG=1 shows why"};
    hooks = false;
    programs = bpf::Programs::load(config, hooks);
  }
  if (!programs) return bpf::explain_refusal(bpf::gather_facts(programs.error()));
  tracer_ = std::make_unique<bpf::Tracer>(*host_, settings.watch, std::move(*programs), hooks,
                                          settings.budget);
  return health;
}

Read<TaskList> BpfReader::read(const TaskQuery& query) {
  if (!tracer_) return {.health = health_};
  try {
    Read<TaskList> read = tracer_->read(query);
    read.value->syscall_names = syscall_names_;
    read.health = health_;
    return read;
  } catch (const std::system_error& error) {
    if (is_shortage(error.code().value())) throw;
    tracer_.reset();
    return {.health = health_ = given_up(error)};
  }
}

}  // namespace gputally
