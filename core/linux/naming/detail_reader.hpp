#pragma once

#include <list>
#include <memory>
#include <vector>

#include "core/identity/frameworks.hpp"
#include "core/linux/host/membership.hpp"
#include "core/model/sampler.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// Reads `cmdline`, `maps`, `exe` and `cwd` on workers. The first two need the process's memory
/// lock, which a process that is stuck in a driver or in reclaim can hold for ever. Such a read
/// ties up one worker, and another takes over.
///
/// The tenants' requests are served in turn. Each tenant has its own reading time and its own limit
/// on workers, so its slow or blocked reads hold up only its own.
class DetailReader {
 public:
  struct Request {
    ProcessKey key;
    std::uint64_t image = 0;
    bool with_libraries = true;
    bool with_environment = false;
    TenantKey tenant = 0;
    bool is_urgent = false;  ///< It goes before the tenant's other requests.
  };
  struct Answer {
    Request request;
    std::string exe;
    std::string cwd;
    Framework framework;
    bool has_peers = false;
    bool denied = false;
    bool oversized = false;  ///< Only the start of some file was read.
  };

  DetailReader(std::shared_ptr<const Directory> proc, Frameworks frameworks);
  DetailReader(const DetailReader&) = delete;
  DetailReader& operator=(const DetailReader&) = delete;
  ~DetailReader();

  /// Queues a request, unless its tenant has too many waiting.
  bool ask(const Request& request);
  /// Has the requests served, waits at most `patience`, and gives all the answers that have come.
  std::vector<Answer> collect(Nanos patience);

  /// Says whether some process's files have not answered for seconds, or no thread could start.
  [[nodiscard]] Health health() const;

 private:
  struct Shared;

  void add_worker();

  std::shared_ptr<Shared> shared_;
  std::list<Worker> workers_;
  bool no_thread_ = false;
};

}  // namespace gputally
