#include "bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "core/support/descriptor.hpp"
#include "embedded/bpf_object.hpp"

namespace gputally::bpf {
namespace {

constexpr std::size_t kReadSize = std::size_t{64} << 10U;

bool is_wanted(std::string_view program, const gt_config& config, bool hooks) {
  if (program.ends_with("_alone") || !hooks) return program.ends_with("_alone") && !hooks;
  if (program.starts_with("gt_wakeup") || program == "gt_switch") return config.histogram != 0;
  return program != "gt_attach" || config.watching != 0;
}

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

void Programs::Closer::operator()(bpf_object* object) const {
  bpf_object__close(object);
}
void Programs::Closer::operator()(bpf_link* link) const {
  bpf_link__destroy(link);
}

void Programs::Closer::operator()(char* page) const {
  ::munmap(page, page_size());
}

Errno Programs::open(const gt_config& config, bool hooks) {
  const std::string_view image = embedded::bpf_object();
  bpf_object_open_opts options{.sz = sizeof options, .object_name = "gputally"};
  object_.reset(bpf_object__open_mem(image.data(), image.size(), &options));
  if (!object_) return {errno};

  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_.get()) {
    bpf_program__set_autoload(program, is_wanted(bpf_program__name(program), config, hooks));
  }
  if (!hooks) {
    for (const char* name : {"gt_calls", "gt_waits", "gt_requests", "gt_marks"}) {
      bpf_map__set_autocreate(bpf_object__find_map_by_name(object_.get(), name), false);
    }
  } else if (config.requests == 0) {
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), "gt_requests"), 1);
  }
  bpf_map* constants = bpf_object__find_map_by_name(object_.get(), ".rodata");
  if (const int error = bpf_map__set_initial_value(constants, &config, sizeof config))
    return {-error};
  if (const int error = bpf_object__load(object_.get())) return {-error};

  control_ = map_page(".bss", 0);
  return {control_ ? 0 : errno};
}

Programs::Page Programs::map_page(const char* name, std::size_t offset) const {
  void* mapped = ::mmap(nullptr, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, map(name),
                        static_cast<off_t>(offset));
  return Page(mapped != MAP_FAILED ? static_cast<char*>(mapped) : nullptr);
}

Errno Programs::attach(bool hooks) {
  // The exit hook comes first, so that no process is ever marked with nothing to unmark it.
  std::vector<bpf_program*> programs;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_.get()) {
    if (!bpf_program__autoload(program)) continue;
    const bool first = hooks && std::string_view(bpf_program__name(program)) == "gt_exit";
    programs.insert(first ? programs.begin() : programs.end(), program);
  }
  for (bpf_program* loaded : programs) {
    Link link(bpf_program__attach(loaded));
    if (!link) return {errno};
    const std::string_view name = bpf_program__name(loaded);
    if (name.starts_with("gt_tasks")) {
      tasks_ = std::move(link);
    } else if (name.starts_with("gt_files")) {
      files_ = std::move(link);
      files_program_ = loaded;
    } else {
      hooks_.push_back(std::move(link));
    }
  }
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

int Programs::map(const char* name) const {
  return bpf_object__find_map_fd_by_name(object_.get(), name);
}

__u64& Programs::mark_word(std::uint32_t host_pid) {
  const std::size_t offset = host_pid % GT_MAX_PIDS / GT_PIDS_PER_WORD * sizeof(__u64);
  const std::size_t start = offset - offset % page_size();
  Page& page = mark_pages_[start];
  if (!page) page = map_page("gt_marks", start);
  if (!page) throw std::system_error(errno, std::generic_category(), "cannot map the marks");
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
  iterate(bpf_link__fd(tasks_.get()), sink);
}

void Programs::list_files(const RecordSink& sink) {
  iterate(bpf_link__fd(files_.get()), sink);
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
