#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bpf/layout.h"
#include "core/support/descriptor.hpp"
#include "core/support/result.hpp"

struct bpf_link;
struct bpf_program;
struct gputally_bpf;

namespace gputally::bpf {

struct KernelHooks;

/// Takes one record.
using RecordSink = std::function<void(std::string_view)>;

/// Keeps programs attached for as long as it lives.
using Attachment = std::vector<Descriptor>;

/// The eBPF object, loaded, with the hooks that are never taken off attached. Nothing is pinned, so
/// it all goes when the process does.
class Programs {
 public:
  static Result<std::shared_ptr<Programs>> load(const gt_config& config, bool hooks);

  /// The descriptors of the maps that user space uses.
  struct Maps {
    int cgroups;
    int probes;
    int requests;
    int inflight;
    int hook_runs;
    int ring;
  };

  /// The hooks that come and go.
  enum class Hooks : std::uint8_t { SyscallEntry, SyscallExit, Requests, MultipathReads };

  [[nodiscard]] const gt_config& config() const;
  [[nodiscard]] gt_control& control() const;
  [[nodiscard]] Maps maps() const;
  /// Any thread may call this. Hooks that this kernel does not need give an empty attachment.
  [[nodiscard]] Result<Attachment> attach(Hooks hooks) const;

  /// These throw std::system_error.
  void mark(std::uint32_t host_pid, std::uint64_t marks);
  void unmark(std::uint32_t host_pid, std::uint64_t marks);
  void list_tasks(const RecordSink& sink);
  /// The processes whose descriptors may have changed since the last call, some more than once. It
  /// needs the hooks.
  void list_stirred(const RecordSink& sink);
  void list_files(const RecordSink& sink);
  /// False where the kernel cannot list one process's files alone: before Linux 6.1.
  bool list_files_of(std::uint32_t pid, const RecordSink& sink);

 private:
  struct Closer {
    void operator()(gputally_bpf* skeleton) const;
    void operator()(bpf_link* link) const;
    void operator()(char* page) const;
  };
  using Page = std::unique_ptr<char, Closer>;

  Programs() = default;
  /// Without `kernel`, only the iterators that work alone are loaded.
  Errno start(const gt_config& config, const KernelHooks* kernel);
  void choose_hooks(const KernelHooks& kernel);
  Errno attach_hooks();
  void attach_device_hooks();
  Errno attach_iterators(bool hooks);
  __u64& mark_word(std::uint32_t host_pid);
  void iterate(int link, const RecordSink& sink);

  std::unique_ptr<gputally_bpf, Closer> skeleton_;
  /// By offset. A page counts as resident once it is mapped, and few of the marks are ever needed.
  std::map<std::size_t, Page> mark_pages_;
  bpf_program* files_program_ = nullptr;
  Attachment lasting_hooks_;
  std::vector<std::unique_ptr<bpf_link, Closer>> device_hooks_;
  Descriptor tasks_;
  Descriptor files_;
  std::vector<char> buffer_;
};

/// Takes the first whole record off `bytes`; empty if there is none.
std::string_view take_record(std::string_view& bytes);

}  // namespace gputally::bpf
