#include "bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "bpf/kernel_hooks.hpp"
#include "core/support/memory.hpp"
#include "skeleton.h"

namespace gputally::bpf {
namespace {

constexpr std::size_t kReadSize = std::size_t{64} << 10U;

/// The verifier's complaints go to standard error on request, and otherwise nowhere.
int print_if_asked(libbpf_print_level level, const char* format, va_list arguments) {
  static const bool kAsked = ::secure_getenv("GPUTALLY_BPF_LOG") != nullptr;
  return kAsked && level != LIBBPF_DEBUG ? std::vfprintf(stderr, format, arguments) : 0;
}

std::size_t page_size() {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

std::uint64_t shifted(std::uint64_t marks, std::uint32_t pid) {
  return marks << (pid % GT_PIDS_PER_WORD * GT_MARK_BITS);
}

using ProgramList = std::initializer_list<const bpf_program*>;

/// Attaches those of the programs that are loaded, in order.
Result<Attachment> attach_loaded(ProgramList programs) {
  Attachment links;
  for (const bpf_program* program : programs) {
    if (!bpf_program__autoload(program)) continue;
    links.emplace_back(bpf_raw_tracepoint_open(nullptr, bpf_program__fd(program)));
    if (!links.back()) return Errno{errno};
  }
  return links;
}

/// With a `pid`, the iterator visits that process alone.
Descriptor link_iterator(const bpf_program* program, std::uint32_t pid = 0) {
  // The task member of bpf_iter_link_info, which older headers lack.
  struct {
    std::uint32_t tid = 0;
    std::uint32_t pid = 0;
    std::uint64_t rest = 0;
  } filter{.pid = pid};
  bpf_link_create_opts options{.sz = sizeof options,
                               .iter_info = reinterpret_cast<bpf_iter_link_info*>(&filter),
                               .iter_info_len = sizeof filter};
  return Descriptor(
      bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, pid != 0 ? &options : nullptr));
}

}  // namespace

void Programs::Closer::operator()(gputally_bpf* skeleton) const {
  gputally_bpf__destroy(skeleton);
}

void Programs::Closer::operator()(bpf_link* link) const {
  bpf_link__destroy(link);
}

void Programs::Closer::operator()(char* page) const {
  ::munmap(page, page_size());
}

void Programs::choose_hooks(const KernelHooks& kernel) {
  gt_config& config = skeleton_->rodata->config;
  const auto& all = skeleton_->progs;
  const auto load_if = [](bool is_wanted, std::initializer_list<bpf_program*> programs) {
    for (bpf_program* program : programs) bpf_program__set_autoload(program, is_wanted);
  };
  load_if(true, {all.gt_tasks, all.gt_files, all.gt_fork, all.gt_exit, all.gt_free,
                 all.gt_sys_enter, all.gt_sys_exit});
  config.fetches_ahead = kernel.stale_pointers ? 1 : 0;
  load_if(config.watching != 0, {all.gt_attach});
  load_if(config.histogram != 0, {all.gt_wakeup, all.gt_wakeup_new, all.gt_switch});

  const bool kprobes = kernel.kprobes && !kernel.fentry;
  load_if(kernel.fentry, {all.gt_ioctl, all.gt_install, all.gt_receive});
  load_if(kernel.fentry && kernel.compat_ioctl, {all.gt_ioctl_32});
  load_if(kprobes, {all.gt_k_ioctl, all.gt_k_install, all.gt_k_receive});
  load_if(kprobes && kernel.compat_ioctl, {all.gt_k_ioctl_32});

  const bool on_tracepoints = config.requests != 0 && kernel.socket_tracepoints;
  const bool on_fexit = config.requests != 0 && kernel.fentry && !on_tracepoints;
  config.requests_on_syscalls = config.requests != 0 && !on_tracepoints && !on_fexit ? 1 : 0;
  load_if(config.requests != 0, {all.gt_tcp_state});
  load_if(on_tracepoints || on_fexit, {all.gt_tcp_read, all.gt_tcp_close});
  load_if(on_tracepoints, {all.gt_mptcp_read, all.gt_sock_write});
  load_if(on_fexit, {all.gt_tcp_write});
  load_if(on_fexit && kernel.sendpage, {all.gt_tcp_sendfile});
}

void Programs::attach_device_hooks() {
  const auto& all = skeleton_->progs;
  for (const bpf_program* program :
       {all.gt_ioctl, all.gt_ioctl_32, all.gt_install, all.gt_receive, all.gt_k_ioctl,
        all.gt_k_ioctl_32, all.gt_k_install, all.gt_k_receive}) {
    if (bpf_program__autoload(program)) device_hooks_.emplace_back(bpf_program__attach(program));
  }
  // Debian allows kprobes only with CAP_SYS_ADMIN. With kernel.ftrace_enabled=0 both kinds
  // attach, and are never called.
  const std::atomic_ref awaits_ioctl(control().awaits_ioctl);
  awaits_ioctl = 1;
  ::ioctl(maps().ring, FIOCLEX);
  if (awaits_ioctl == 0 && std::ranges::none_of(device_hooks_, std::logical_not())) return;
  device_hooks_.clear();
  control().devices_on_syscalls = 1;
}

Errno Programs::attach_hooks() {
  const auto& all = skeleton_->progs;
  // The exit hook comes first, so that no process is ever marked with nothing to unmark it.
  auto links = attach_loaded({all.gt_exit, all.gt_free, all.gt_fork, all.gt_attach, all.gt_wakeup,
                              all.gt_wakeup_new, all.gt_switch, all.gt_tcp_state});
  if (!links) return links.error();
  lasting_hooks_ = std::move(*links);
  attach_device_hooks();
  return {};
}

Errno Programs::attach_iterators(bool hooks) {
  const auto& all = skeleton_->progs;
  files_program_ = hooks ? all.gt_files : all.gt_files_alone;
  tasks_ = link_iterator(hooks ? all.gt_tasks : all.gt_tasks_alone);
  if (tasks_) files_ = link_iterator(files_program_);
  return {files_ ? 0 : errno};
}

Errno Programs::start(const gt_config& config, const KernelHooks* kernel) {
  const bool hooks = kernel != nullptr;
  skeleton_.reset(gputally_bpf__open());
  if (!skeleton_) return {errno};
  skeleton_->rodata->config = config;
  const auto& all = skeleton_->progs;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) {
    const bool works_alone = program == all.gt_tasks_alone || program == all.gt_files_alone;
    bpf_program__set_autoload(program, works_alone && !hooks);
  }
  if (hooks) choose_hooks(*kernel);
  const auto& maps = skeleton_->maps;
  for (bpf_map* map :
       {maps.gt_calls, maps.gt_waits, maps.gt_listed, maps.gt_requests, maps.gt_turns,
        maps.gt_inflight, maps.gt_clients, maps.gt_marks, maps.gt_hook_runs, maps.gt_stirring}) {
    bpf_map__set_autocreate(map, hooks);
  }
  bpf_map__set_autocreate(maps.gt_visits, this->config().fetches_ahead != 0);
  if (this->config().requests_on_syscalls == 0) bpf_map__set_max_entries(maps.gt_requests, 1);
  if (config.watching == 0) bpf_map__set_max_entries(maps.gt_listed, 1);
  Errno error{-gputally_bpf__load(skeleton_.get())};
  if (error.code == 0 && hooks) error = attach_hooks();
  return error.code == 0 ? attach_iterators(hooks) : error;
}

Result<std::shared_ptr<Programs>> Programs::load(const gt_config& config, bool hooks) {
  std::shared_ptr<Programs> programs(new Programs);
  const libbpf_print_fn_t previous = libbpf_set_print(print_if_asked);
  KernelHooks kernel = hooks ? probe_kernel_hooks() : KernelHooks{};
  Errno error = programs->start(config, hooks ? &kernel : nullptr);
  // Fetching ahead only saves time, so a kernel that refuses it must not cost the hooks.
  if (error.code != 0 && std::exchange(kernel.stale_pointers, false)) {
    programs.reset(new Programs);  // NOLINT(modernize-make-shared): the constructor is private.
    error = programs->start(config, &kernel);
  }
  // If fentry programs are never called, requests must not rest on them either.
  if (error.code == 0 && kernel.fentry && programs->control().devices_on_syscalls != 0) {
    kernel.fentry = kernel.kprobes = false;
    programs.reset(new Programs);  // NOLINT(modernize-make-shared): the constructor is private.
    error = programs->start(config, &kernel);
  }
  libbpf_set_print(previous);
  ::malloc_trim(0);  // The kernel's type information took some 10 MB, which is free again.
  std::size_t size = 0;
  const void* image = gputally_bpf__elf_bytes(&size);
  release_pages({static_cast<const char*>(image), size});
  if (error.code != 0) return error;
  return programs;
}

Result<Attachment> Programs::attach(Hooks hooks) const {
  const auto& all = skeleton_->progs;
  if (hooks == Hooks::SyscallEntry) return attach_loaded({all.gt_sys_enter});
  if (hooks == Hooks::Requests) {
    // Reads come last, so that no request is opened with nothing to end it.
    return attach_loaded({all.gt_tcp_close, all.gt_sock_write, all.gt_tcp_write,
                          all.gt_tcp_sendfile, all.gt_tcp_read});
  }
  if (hooks == Hooks::MultipathReads) return attach_loaded({all.gt_mptcp_read});
  const bool stands_in = control().devices_on_syscalls != 0 || config().requests_on_syscalls != 0;
  return stands_in ? attach_loaded({all.gt_sys_exit}) : Attachment();
}

const gt_config& Programs::config() const {
  return skeleton_->rodata->config;
}

gt_control& Programs::control() const {
  return skeleton_->bss->control;
}

Programs::Maps Programs::maps() const {
  const auto& maps = skeleton_->maps;
  return {bpf_map__fd(maps.gt_cgroups),   bpf_map__fd(maps.gt_probes),
          bpf_map__fd(maps.gt_requests),  bpf_map__fd(maps.gt_inflight),
          bpf_map__fd(maps.gt_hook_runs), bpf_map__fd(maps.gt_ring)};
}

__u64& Programs::mark_word(std::uint32_t host_pid) {
  const std::size_t offset = host_pid % GT_MAX_PIDS / GT_PIDS_PER_WORD * sizeof(__u64);
  const std::size_t start = offset - offset % page_size();
  Page& page = mark_pages_[start];
  if (!page) {
    void* mapped = ::mmap(nullptr, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(skeleton_->maps.gt_marks), static_cast<off_t>(start));
    if (mapped == MAP_FAILED)
      throw std::system_error(errno, std::generic_category(), "cannot map the marks");
    page.reset(static_cast<char*>(mapped));
  }
  return *reinterpret_cast<__u64*>(page.get() + (offset - start));
}

void Programs::mark(std::uint32_t host_pid, std::uint64_t marks) {
  const std::atomic_ref word(mark_word(host_pid));
  if ((~word & shifted(marks, host_pid)) != 0) word |= shifted(marks, host_pid);
}

void Programs::unmark(std::uint32_t host_pid, std::uint64_t marks) {
  std::atomic_ref(mark_word(host_pid)) &= ~shifted(marks, host_pid);
}

void Programs::iterate(int link, const RecordSink& sink) {
  const Descriptor output(bpf_iter_create(link));
  if (!output) throw std::system_error(errno, std::generic_category(), "cannot start an iterator");
  buffer_.resize(kReadSize);
  std::size_t kept = 0;
  while (true) {
    const ssize_t got = ::read(output.get(), buffer_.data() + kept, buffer_.size() - kept);
    // The kernel takes a break after a million objects that gave no output.
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (got < 0) throw std::system_error(errno, std::generic_category(), "cannot read an iterator");
    if (got == 0) return;
    std::string_view bytes(buffer_.data(), kept + static_cast<std::size_t>(got));
    for (auto record = take_record(bytes); !record.empty(); record = take_record(bytes))
      sink(record);
    kept = bytes.size();
    std::memmove(buffer_.data(), bytes.data(), kept);
  }
}

void Programs::list_tasks(const RecordSink& sink) {
  control().lists_stirred = 0;
  iterate(tasks_.get(), sink);
}

void Programs::list_stirred(const RecordSink& sink) {
  control().lists_stirred = 1;
  iterate(tasks_.get(), sink);
}

void Programs::list_files(const RecordSink& sink) {
  iterate(files_.get(), sink);
}

bool Programs::list_files_of(std::uint32_t pid, const RecordSink& sink) {
  const Descriptor link = link_iterator(files_program_, pid);
  if (link) iterate(link.get(), sink);
  return static_cast<bool>(link);
}

std::string_view take_record(std::string_view& bytes) {
  gt_header header{};
  if (bytes.size() < sizeof header) return {};
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.size < sizeof header || header.size > bytes.size()) return {};
  const std::string_view record = bytes.substr(0, header.size);
  bytes.remove_prefix(header.size);
  return record;
}

}  // namespace gputally::bpf
