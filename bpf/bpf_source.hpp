#pragma once

#include <memory>

#include "core/linux/host.hpp"
#include "core/model/source.hpp"

namespace gputally {

namespace bpf {
class Tracer;
}

/// Reads tasks through eBPF. Where it cannot, it leaves them to the /proc source and says why.
class BpfSource : public Source {
 public:
  struct Settings {
    bool enabled = true;
    bool hooks = true;
    bool histogram = false;
  };

  /// Loads and attaches the programs: the most of what `settings` asks for that works here.
  BpfSource(std::shared_ptr<Host> host, Settings settings);
  ~BpfSource() override;

  [[nodiscard]] std::string_view name() const override { return "bpf"; }
  Health collect(Snapshot& snapshot) override;

 private:
  Health start(Settings settings);

  std::shared_ptr<Host> host_;
  std::shared_ptr<const std::vector<std::string>> syscall_names_;
  std::unique_ptr<bpf::Tracer> tracer_;
  Health health_;
};

}  // namespace gputally
