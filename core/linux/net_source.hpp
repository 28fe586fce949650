#pragma once

#include <map>

#include "core/linux/host.hpp"
#include "core/model/source.hpp"

namespace gputally {

/// The bytes of each network namespace but the host's, and the accept queue of each listener.
class NetSource : public Source {
 public:
  explicit NetSource(std::shared_ptr<Host> host);

  [[nodiscard]] std::string_view name() const override { return "net"; }
  Health collect(Snapshot& snapshot) override;

 private:
  void add_namespaces(Snapshot& snapshot);
  void find_listeners();

  std::shared_ptr<Host> host_;
  std::uint64_t own_namespace_;
  std::uint64_t host_namespace_;
  /// The process that each namespace's bytes were last shown under.
  std::map<std::uint64_t, ProcessKey> carriers_;
};

}  // namespace gputally
