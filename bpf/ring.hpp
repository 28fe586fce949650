#pragma once

#include <memory>

#include "bpf/programs.hpp"
#include "core/support/worker.hpp"

namespace gputally::bpf {

/// Reads the ring that the hooks write to. A worker empties it into a backlog whenever it starts to
/// fill, so a storm of exits between two polls needs no large ring.
class Ring {
 public:
  /// The worker calls `on_wake` each time that a program wakes it. Throws std::system_error.
  Ring(int map, std::function<void()> on_wake);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  /// Starts the thread, unless it runs. The constructor does not, because a thread keeps the
  /// capabilities that it starts with, and loading the programs needs more than a poll does.
  void listen();

  /// Gives every record so far to `sink`, and says how many had to be dropped since the last call.
  std::int64_t drain(const RecordSink& sink);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  Worker worker_;
};

}  // namespace gputally::bpf
