#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/gpu/drm/device_counters.hpp"
#include "core/gpu/drm/fdinfo_parser.hpp"
#include "core/gpu/gpu_nodes.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// What KFD says of one ROCm process on one GPU.
struct KfdUse {
  std::optional<std::int64_t> bytes;
  std::optional<std::int64_t> copy_us;
  bool has_waves = false;  ///< It had work on the compute units at the instant of the read.
};

/// One round of reading the files of DRM drivers. Any of them may block on the driver's locks.
class DrmFileReader {
 public:
  explicit DrmFileReader(const Directory& root) : root_(root) {}

  /// The figures in sysfs and hwmon.
  Readings device(const Gpu& gpu);
  DeviceCounters counters(const Gpu& gpu);
  /// The state of the switch without which some drivers count nothing, if there is one.
  std::optional<bool> counts_use(const Gpu& gpu);
  std::optional<Fdinfo> fdinfo(std::uint32_t pid, std::uint32_t fd);
  /// The use of a ROCm process, by the render minor of each GPU on which it has memory or
  /// a queue.
  std::map<std::uint32_t, KfdUse> kfd_use(std::uint32_t pid);

  /// Counts a holder some of whose descriptors on one node were past its share.
  void note_passed_over() { ++passed_over_; }

  [[nodiscard]] std::int64_t dropped() const { return malformed_ + passed_over_; }
  [[nodiscard]] bool denied() const { return denied_; }

 private:
  std::optional<std::int64_t> number(const std::string& path, std::int64_t factor = 1);
  void add_hwmon(const std::string& folder, Readings& readings);

  const Directory& root_;
  std::optional<std::map<std::int64_t, std::uint32_t>> render_minor_by_gpu_id_;
  std::int64_t malformed_ = 0;
  std::int64_t passed_over_ = 0;
  bool denied_ = false;
};

}  // namespace gputally
