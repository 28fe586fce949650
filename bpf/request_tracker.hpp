#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "bpf/programs.hpp"
#include "bpf/traced_task.hpp"
#include "core/linux/host/host.hpp"

namespace gputally::bpf {

/// Keeps the hooks on requests attached while a covered process listens, and no longer. Any thread
/// may call it.
class RequestHooks {
 public:
  explicit RequestHooks(std::shared_ptr<const Programs> programs)
      : programs_(std::move(programs)) {}

  /// Attaches them if a covered process has begun to listen since the last `settle`.
  void follow_listens();
  /// Attaches or detaches them after a poll, and says whether they are attached.
  bool settle(bool is_needed);

 private:
  void set_attached(bool is_wanted);

  const std::shared_ptr<const Programs> programs_;
  std::mutex mutex_;
  std::optional<Attachment> attachment_;
  std::optional<Attachment> multipath_reads_;
  std::uint32_t settled_listens_ = 0;
};

/// Gives each server its request fields.
class RequestTracker {
 public:
  using Live = std::vector<TracedTask*>;

  RequestTracker(const Host& host, TracedTable& table, std::shared_ptr<Programs> programs)
      : host_(host),
        table_(table),
        programs_(std::move(programs)),
        hooks_(std::make_shared<RequestHooks>(programs_)) {}

  [[nodiscard]] const std::shared_ptr<RequestHooks>& hooks() const { return hooks_; }

  /// `is_exact` says that the syscall hooks have seen every call since the last pass.
  void after_pass(const Live& live, Nanos now, bool is_exact);

 private:
  void count_open_turns(const Live& live, Nanos now);
  void count_open_calls(const Live& live, Nanos now);

  const Host& host_;
  TracedTable& table_;
  std::shared_ptr<Programs> programs_;
  std::shared_ptr<RequestHooks> hooks_;
  std::int64_t last_writes_ = 0;
};

}  // namespace gputally::bpf
