#pragma once

#include "core/linux/host.hpp"
#include "core/model/source.hpp"

namespace gputally {

/// Adds the GPUs, and the holders of GPUs, that no driver has described. Their use is unknown.
class HoldersSource : public Source {
 public:
  explicit HoldersSource(std::shared_ptr<Host> host) : host_(std::move(host)) {}

  [[nodiscard]] std::string_view name() const override { return "holders"; }
  Health collect(Snapshot& snapshot) override;

 private:
  std::shared_ptr<Host> host_;
};

}  // namespace gputally
