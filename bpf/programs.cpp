#include "bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "core/support/descriptor.hpp"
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

}  // namespace

void Programs::Closer::operator()(gputally_bpf* skeleton) const {
  gputally_bpf__destroy(skeleton);
}

void Programs::Closer::operator()(char* page) const {
  ::munmap(page, page_size());
}

Errno Programs::open(const gt_config& config, bool hooks) {
  skeleton_.reset(gputally_bpf__open());
  if (!skeleton_) return {errno};
  const auto& programs = skeleton_->progs;
  const auto& maps = skeleton_->maps;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) bpf_program__set_autoload(program, hooks);
  for (bpf_program* alone : {programs.gt_tasks_alone, programs.gt_files_alone}) {
    bpf_program__set_autoload(alone, !hooks);
  }
  for (bpf_program* timer : {programs.gt_wakeup, programs.gt_wakeup_new, programs.gt_switch}) {
    bpf_program__set_autoload(timer, hooks && config.histogram != 0);
  }
  bpf_program__set_autoload(programs.gt_attach, hooks && config.watching != 0);
  for (bpf_map* map : {maps.gt_calls, maps.gt_waits, maps.gt_requests, maps.gt_marks}) {
    bpf_map__set_autocreate(map, hooks);
  }
  if (config.requests == 0) bpf_map__set_max_entries(maps.gt_requests, 1);
  skeleton_->rodata->config = config;
  return {-gputally_bpf__load(skeleton_.get())};
}

Errno Programs::attach(bool hooks) {
  auto& links = skeleton_->links;
  // The exit hook comes first, so that no process is ever marked with nothing to unmark it.
  if (hooks) links.gt_exit = bpf_program__attach(skeleton_->progs.gt_exit);
  if (hooks && links.gt_exit == nullptr) return {errno};
  if (const int error = gputally_bpf__attach(skeleton_.get())) return {-error};
  tasks_ = hooks ? links.gt_tasks : links.gt_tasks_alone;
  files_ = hooks ? links.gt_files : links.gt_files_alone;
  files_program_ = hooks ? skeleton_->progs.gt_files : skeleton_->progs.gt_files_alone;
  return {};
}

Result<std::unique_ptr<Programs>> Programs::load(const gt_config& config, bool hooks) {
  std::unique_ptr<Programs> programs(new Programs);
  const libbpf_print_fn_t previous = libbpf_set_print(print_if_asked);
  Errno error = programs->open(config, hooks);
  if (error.code == 0) error = programs->attach(hooks);
  libbpf_set_print(previous);
  ::malloc_trim(0);  // The kernel's type information took some 10 MB, which is free again.
  if (error.code != 0) return error;
  return programs;
}

gt_control& Programs::control() const {
  return skeleton_->bss->control;
}

Programs::Maps Programs::maps() const {
  const auto& maps = skeleton_->maps;
  return {bpf_map__fd(maps.gt_cgroups), bpf_map__fd(maps.gt_probes), bpf_map__fd(maps.gt_requests),
          bpf_map__fd(maps.gt_ring)};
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
  iterate(bpf_link__fd(tasks_), sink);
}

void Programs::list_files(const RecordSink& sink) {
  iterate(bpf_link__fd(files_), sink);
}

bool Programs::list_files_of(std::uint32_t pid, const RecordSink& sink) {
  // The task member of bpf_iter_link_info, which older headers lack.
  struct {
    std::uint32_t tid = 0;
    std::uint32_t pid = 0;
    std::uint64_t rest = 0;
  } filter{.pid = pid};
  bpf_link_create_opts options{.sz = sizeof options,
                               .iter_info = reinterpret_cast<bpf_iter_link_info*>(&filter),
                               .iter_info_len = sizeof filter};
  const Descriptor link(
      bpf_link_create(bpf_program__fd(files_program_), 0, BPF_TRACE_ITER, &options));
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
