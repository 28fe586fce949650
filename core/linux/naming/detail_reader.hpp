#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/identity/frameworks.hpp"
#include "core/model/sampler.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// Reads `cmdline`, `maps`, `exe` and `cwd` on workers. The first two need the process's memory
/// lock, which a process that is stuck in a driver or in reclaim can hold for ever. Such a read
/// ties up one worker, and the next takes over the queue.
class DetailReader {
 public:
  struct Request {
    ProcessKey key;
    std::uint64_t image = 0;
    bool with_libraries = true;
    bool with_environment = false;
  };
  struct Answer {
    Request request;
    std::string exe;
    std::string cwd;
    Framework framework;
    bool has_peers = false;
    bool denied = false;
    bool oversized = false;
  };

  DetailReader(std::shared_ptr<const Directory> proc, Frameworks frameworks);
  DetailReader(const DetailReader&) = delete;
  DetailReader& operator=(const DetailReader&) = delete;
  ~DetailReader();

  /// Queues `requests`, waits at most `patience`, and gives all the answers that have come.
  std::vector<Answer> exchange(const std::vector<Request>& requests, Nanos patience);

  /// Says whether some process's files have not answered for seconds, or no thread could start.
  [[nodiscard]] Health health() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::array<DeadlineWorker<bool>, 4> workers_;
  bool no_thread_ = false;
};

}  // namespace gputally
