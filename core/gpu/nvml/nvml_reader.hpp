#pragma once

#include "core/gpu/nvml/connection.hpp"
#include "core/gpu/nvml/known_gpus.hpp"
#include "core/model/sampler.hpp"
#include "core/support/back_off.hpp"

namespace gputally {

/// What the platform knows of the NVIDIA GPUs without asking their driver.
struct NvmlRequest {
  /// PCI addresses. Any call for a GPU in `asleep` would wake it or keep it awake.
  std::vector<std::string> awake;
  std::vector<std::string> asleep;
  /// While the operator wants the driver let go, this is the file that says so.
  std::string released_by;
  /// The driver's PIDs may not be those of the processes that gputally sees.
  bool foreign_pids = false;

  bool operator==(const NvmlRequest&) const = default;
};

/// Reads NVIDIA GPUs and their processes. NVML runs in a child process, so its crash, leak or hang
/// costs this source's fields until that child has been replaced, and nothing else.
class NvmlReader {
 public:
  static constexpr std::string_view kSource = "nvml";

  /// The library is also looked for below `host_root`.
  NvmlReader(std::string host_root, Nanos deadline)
      : host_root_(std::move(host_root)), deadline_(deadline) {}

  Read<GpuReading> read(const NvmlRequest& request);

  [[nodiscard]] std::optional<std::uint32_t> child_pid() const { return child_pid_; }

 private:
  /// What the GPUs' rounds add up to in one poll.
  struct Rounds {
    Read<GpuReading> read{GpuReading{}};
    std::size_t answered = 0;
    std::size_t lost = 0;
    Nanos longest_silence{};
    bool starting = false;
    bool needs_restart = false;
  };

  void start_child(Nanos now);
  void end_child(Health health, Nanos now);
  Rounds take_rounds(Nanos now);
  /// Ends a child that has failed, hung, or lost all of its GPUs.
  void supervise(const Rounds& rounds, Nanos now);
  Read<GpuReading> read_child();

  std::string host_root_;
  Nanos deadline_;
  NvmlRequest request_;
  std::optional<nvml::Connection> connection_;
  /// A child that has been killed. No other is started until it is gone.
  std::optional<nvml::Connection> dying_;
  std::optional<std::uint32_t> child_pid_;
  std::vector<std::string> names_;  ///< The name of each of the child's GPUs, once it is known.
  nvml::KnownGpus known_;
  /// Why the last child ended. It stands until another answers.
  std::optional<Health> last_failure_;
  bool has_read_ = false;
  Nanos hang_patience_{};
  /// Each attempt costs a fork, and most hosts that lack the library will never have it.
  static constexpr int kAbsenceGrowth = 25;
  BackOff after_failure_{std::chrono::milliseconds(250), std::chrono::seconds(10)};
  BackOff after_absence_{std::chrono::seconds(1), std::chrono::minutes(10), kAbsenceGrowth};
};

}  // namespace gputally
