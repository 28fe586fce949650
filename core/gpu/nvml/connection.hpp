#pragma once

#include <memory>
#include <utility>

#include "core/gpu/nvml/child_process.hpp"
#include "core/gpu/nvml/gpu_queue.hpp"

namespace gputally::nvml {

/// The conversation with one child, from its start to its end.
class Connection {
 public:
  struct Xid {
    unsigned gpu;
    std::int64_t code;
  };

  Connection(std::unique_ptr<ChildProcess> child, Nanos now)
      : child_(std::move(child)), began_(now) {}

  /// Asks for what is due, and takes replies for at most `deadline`.
  void exchange(Nanos deadline);

  [[nodiscard]] ChildProcess& child() { return *child_; }
  [[nodiscard]] Nanos began() const { return began_; }
  /// Why the child can give nothing more, once that is so.
  [[nodiscard]] const std::optional<Health>& failure() const { return failure_; }
  [[nodiscard]] bool has_library() const { return has_library_; }
  /// How long the library took to start, and to attach its slowest GPU.
  [[nodiscard]] Nanos start_took() const { return library_took_ + attaching_took_; }
  [[nodiscard]] std::vector<GpuQueue>& gpus() { return gpus_; }
  std::vector<Xid> take_xids() { return std::exchange(xids_, {}); }

 private:
  /// Says whether anything came.
  bool take_replies(Nanos patience);
  void take_reply(std::string_view line);

  std::unique_ptr<ChildProcess> child_;
  Nanos began_;
  std::string unfinished_line_;
  bool has_library_ = false;
  Nanos library_took_{};
  Nanos attaching_took_{};
  std::optional<Health> failure_;
  std::vector<GpuQueue> gpus_;
  std::vector<Xid> xids_;
};

}  // namespace gputally::nvml
