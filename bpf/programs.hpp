#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bpf/layout.h"
#include "core/support/result.hpp"

struct bpf_link;
struct bpf_object;
struct bpf_program;

namespace gputally::bpf {

/// Takes one record.
using RecordSink = std::function<void(std::string_view)>;

/// The eBPF object, loaded and attached. Nothing is pinned, so it all goes when the process does.
class Programs {
 public:
  static Result<std::unique_ptr<Programs>> load(const gt_config& config, bool hooks);
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  [[nodiscard]] gt_shared& shared() const { return *shared_; }
  [[nodiscard]] int map(const char* name) const;
  void mark(std::uint32_t host_pid, std::uint64_t marks) const;
  void unmark(std::uint32_t host_pid, std::uint64_t marks) const;

  /// These throw std::system_error.
  void list_tasks(const RecordSink& sink);
  void list_files(const RecordSink& sink);
  /// False where the kernel cannot list one process's files alone: before Linux 6.1.
  bool list_files_of(std::uint32_t pid, const RecordSink& sink);

 private:
  struct Closer {
    void operator()(bpf_object* object) const;
    void operator()(bpf_link* link) const;
  };
  using Link = std::unique_ptr<bpf_link, Closer>;

  Programs() = default;
  Errno open(const gt_config& config, bool hooks);
  Errno attach(bool hooks);
  void iterate(int link, const RecordSink& sink);

  std::unique_ptr<bpf_object, Closer> object_;
  gt_shared* shared_ = nullptr;
  bpf_program* files_program_ = nullptr;
  Link tasks_;
  Link files_;
  std::vector<Link> hooks_;
  std::vector<char> buffer_;
};

/// Takes the first whole record off `bytes`; empty if there is none.
std::string_view take_record(std::string_view& bytes);

}  // namespace gputally::bpf
