#pragma once

#include <memory>
#include <unordered_map>

#include "core/identity/frameworks.hpp"
#include "core/model/source.hpp"
#include "core/support/worker.hpp"
#include "windows/process_list.hpp"

namespace gputally {

/// The names and usage of the processes that the GPU counters name, or of all of them.
class ProcessSource : public Source {
 public:
  ProcessSource(bool covers_all, Frameworks frameworks, Nanos deadline)
      : covers_all_(covers_all), frameworks_(std::move(frameworks)), deadline_(deadline) {}

  [[nodiscard]] std::string_view name() const override { return "process"; }
  Health collect(Snapshot& snapshot) override;

 private:
  struct Known {
    std::shared_ptr<const Identity> identity;
    bool asked = false;
    Nanos seen{};
  };
  using Batch = std::vector<std::pair<ProcessKey, ProcessDetails>>;

  [[nodiscard]] std::shared_ptr<const Identity> identify(const std::string& name,
                                                         const ProcessDetails& details) const;
  /// Says whether the worker is free.
  bool adopt_details(Nanos patience);
  bool ask_for_details();

  bool covers_all_;
  Frameworks frameworks_;
  Nanos deadline_;
  std::unordered_map<ProcessKey, Known, ProcessKey::Hash> known_;
  std::optional<Nanos> last_listing_;
  std::shared_ptr<Batch> batch_ = std::make_shared<Batch>();
  Worker worker_;
};

}  // namespace gputally
