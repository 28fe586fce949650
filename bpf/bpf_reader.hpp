#pragma once

#include <memory>

#include "core/linux/host/host.hpp"
#include "core/linux/tasks/task.hpp"

namespace gputally {

namespace bpf {
class Tracer;
}

/// Reads tasks through eBPF. Where it cannot, it says why.
class BpfReader : public TracingReader {
 public:
  struct Settings {
    bool enabled = true;
    bool hooks = true;
    /// The share of any one CPU that the syscall hooks may take. Without one, counts are exact.
    std::optional<double> budget;
    bool histogram = false;
    bool requests = true;
    std::vector<std::string> watch;
  };

  /// Loads and attaches the programs: the most of what `settings` asks for that works here.
  BpfReader(std::shared_ptr<const Host> host, const Settings& settings);
  ~BpfReader() override;

  Read<TaskList> read(const TaskQuery& query) override;
  [[nodiscard]] bool in_use() const override { return tracer_ != nullptr; }

 private:
  Health start(const Settings& settings);

  std::shared_ptr<const Host> host_;
  std::shared_ptr<const std::vector<std::string>> syscall_names_;
  std::unique_ptr<bpf::Tracer> tracer_;
  Health health_;
};

}  // namespace gputally
