#pragma once

#include <string>

#include "core/linux/cgroup_files.hpp"
#include "core/linux/host.hpp"
#include "core/model/source.hpp"

namespace gputally {

/// CPU, throttling, memory, pressure and OOM kills of the owners' cgroups, from v2 and from the v1
/// controllers that a host keeps beside or instead of it.
class CgroupSource : public Source {
 public:
  explicit CgroupSource(std::shared_ptr<Host> host)
      : host_(std::move(host)), files_(*host_->root) {}

  [[nodiscard]] std::string_view name() const override { return "cgroup"; }
  Health collect(Snapshot& snapshot) override;

 private:
  /// Counts a file that has text and lacks a number that it always has.
  std::optional<std::int64_t> expect(const std::string& file, std::optional<std::int64_t> number);

  void add_own(const Membership& cgroups, const std::string& owner, Snapshot& snapshot);
  void add_quotas(const Membership& cgroups, const std::string& owner, Snapshot& snapshot);

  std::shared_ptr<Host> host_;
  CgroupFiles files_;
};

}  // namespace gputally
