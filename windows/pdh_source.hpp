#pragma once

#include <memory>

#include "core/model/source.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// Every WDDM adapter and its clients, from the performance counters. A GPU that NVML has already
/// put in the snapshot keeps its UUID and its health figures.
class PdhSource : public Source {
 public:
  explicit PdhSource(Nanos deadline);

  [[nodiscard]] std::string_view name() const override { return "pdh"; }
  Health collect(Snapshot& snapshot) override;

 private:
  struct Round;

  Nanos deadline_;
  std::shared_ptr<Round> round_;
  Worker worker_;
};

}  // namespace gputally
