#pragma once

#include <map>

#include "core/linux/detail_reader.hpp"
#include "core/linux/host.hpp"
#include "core/linux/name_cache.hpp"
#include "core/model/source.hpp"

namespace gputally {

/// Names the covered processes and their owners, and puts them in the snapshot.
class IdentitySource : public Source {
 public:
  IdentitySource(std::shared_ptr<Host> host, Frameworks frameworks);

  [[nodiscard]] std::string_view name() const override { return "identity"; }
  Health collect(Snapshot& snapshot) override;

 private:
  void read_details(Nanos now);
  void label_all(Nanos now);
  void label(Process& process);

  std::shared_ptr<Host> host_;
  DetailReader details_;
  NameCache names_;
  /// So that the processes of one owner share one Owner.
  std::map<std::string, std::shared_ptr<const Owner>> owners_;
  Nanos next_clean_up_{};
  bool denied_ = false;
};

}  // namespace gputally
