#pragma once

#include <memory>
#include <unordered_map>

#include "core/identity/frameworks.hpp"
#include "core/model/sampler.hpp"
#include "windows/process_list.hpp"

namespace gputally {

/// Reads the names and usage of the processes that hold a GPU, or of all of them.
class ProcessReader {
 public:
  static constexpr std::string_view kSource = "process";

  ProcessReader(bool covers_all, Frameworks frameworks, Nanos deadline)
      : covers_all_(covers_all), frameworks_(std::move(frameworks)), deadline_(deadline) {}

  /// `holders` are sorted PIDs. `own_child` is gputally's NVML process, which is not reported.
  Read<std::vector<ProcessSample>> read(const std::vector<std::uint32_t>& holders,
                                        std::optional<std::uint32_t> own_child);

 private:
  struct Known {
    std::shared_ptr<const Identity> identity;
    bool has_details = false;
    Nanos seen{};
  };
  using Batch = std::vector<std::pair<ProcessKey, ProcessDetails>>;

  [[nodiscard]] std::shared_ptr<const Identity> identify(const std::string& name,
                                                         const ProcessDetails& details) const;
  Health add_details();

  bool covers_all_;
  Frameworks frameworks_;
  Nanos deadline_;
  std::unordered_map<ProcessKey, Known, ProcessKey::Hash> known_;
  std::optional<Nanos> last_listing_;  ///< On the clock of the processes' start times.
  DeadlineWorker<Batch> worker_;
};

}  // namespace gputally
