#include "core/gpu/drm/drm_file_reader.hpp"

#include <limits>
#include <set>

#include "core/gpu/drm/kfd_topology_reader.hpp"
#include "core/gpu/sensor_limits.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::int64_t kMega = 1000000;

}  // namespace

std::optional<std::int64_t> DrmFileReader::number(const std::string& path, std::int64_t factor) {
  // A driver refuses the read of a figure that this chip lacks, so only bad text is counted.
  const auto found = root_.read_number(path);
  const bool fits =
      found && *found >= 0 && *found <= std::numeric_limits<std::int64_t>::max() / factor;
  if (fits) return *found * factor;
  if (found || found.error().code == EBADMSG || found.error().code == EFBIG) ++malformed_;
  return std::nullopt;
}

void DrmFileReader::add_hwmon(const std::string& folder, Readings& readings) {
  // i915 has one more for each tile, whose figures are already in the card's.
  if (contains(root_.read_record(folder + "name").or_empty(), "_gt")) return;
  const auto first_of = [&](Metric id, std::initializer_list<const char*> files) {
    for (const char* file : files) {
      if (!readings.get(id)) readings.set(id, number(folder + file));
    }
  };
  first_of(metric("temperature_celsius"), {"temp1_input", "temp2_input"});
  first_of(metric("power_watts"), {"power1_average", "power1_input"});
  first_of(metric("energy_joules_total"), {"energy1_input", "energy2_input"});
  first_of(metric("clock_core_hertz"), {"freq1_input"});
  first_of(metric("clock_memory_hertz"), {"freq2_input"});
  for (const char* file : {"power1_cap", "power1_max"}) {
    if (const auto limit = number(folder + file); limit > 0) {
      readings.set(metric("power_limit_watts"), limit);
    }
  }
  malformed_ += drop_impossible_sensors(
      readings, std::max(number(folder + "temp1_crit"), number(folder + "temp1_emergency")));
}

Readings DrmFileReader::device(const Gpu& gpu) {
  Readings readings;
  readings.set(metric("up"), 1);
  if (gpu.leave_alone) return readings;
  const std::string folder = gpu.sysfs + '/';
  for (const auto& [id, file] :
       {std::pair(metric("utilization_percent"), "gpu_busy_percent"),
        std::pair(metric("memory_activity_percent"), "mem_busy_percent")}) {
    const auto busy = number(folder + file, 1000);
    if (busy <= 100 * 1000) {
      readings.set(id, busy);
    } else {
      ++malformed_;
    }
  }
  readings.set(metric("memory_total_bytes"), number(folder + "mem_info_vram_total"));
  readings.set(metric("memory_dedicated_bytes"), number(folder + "mem_info_vram_used"));
  readings.set(metric("memory_shared_bytes"), number(folder + "mem_info_gtt_used"));
  readings.set(metric("clock_core_hertz"), number(folder + "tile0/gt0/freq0/cur_freq", kMega));
  if (!gpu.card.empty()) {
    readings.set(metric("clock_core_hertz"), number(gpu.card + "/gt_cur_freq_mhz", kMega));
  }
  for (const std::string& name : root_.list(folder + "hwmon").or_empty()) {
    add_hwmon(folder + "hwmon/" + (name + '/'), readings);
  }
  return readings;
}

std::optional<bool> DrmFileReader::counts_use(const Gpu& gpu) {
  const auto profiling = number(gpu.sysfs + "/profiling");
  return profiling ? std::optional(*profiling != 0) : std::nullopt;
}

std::optional<Fdinfo> DrmFileReader::fdinfo(std::uint32_t pid, std::uint32_t fd) {
  const auto text = root_.read("proc/" + std::to_string(pid) + "/fdinfo/" + std::to_string(fd));
  denied_ = denied_ || text.error().denied();
  if (text.error().code == EFBIG) ++malformed_;
  if (!text) return std::nullopt;
  Fdinfo parsed = parse_fdinfo(*text);
  if (parsed.malformed) ++malformed_;
  return parsed;
}

DeviceCounters DrmFileReader::counters(const Gpu& gpu) {
  DeviceCounters counters;
  if (gpu.leave_alone) return counters;
  if (gpu.driver == "amdgpu") {
    counters.amdgpu = parse_gpu_metrics(root_.read_record(gpu.sysfs + "/gpu_metrics").or_empty());
  } else if (gpu.driver == "xe") {
    counters.xe_idle_ms = number(gpu.sysfs + "/tile0/gt0/gtidle/idle_residency_ms");
  } else {
    counters.npu_busy_us = number(gpu.sysfs + "/npu_busy_time_us");
  }
  counters.at = monotonic_now();
  return counters;
}

std::map<std::uint32_t, KfdUse> DrmFileReader::kfd_use(std::uint32_t pid) {
  if (!render_minor_by_gpu_id_) render_minor_by_gpu_id_ = read_kfd_topology(root_);
  const std::string folder = "sys/class/kfd/kfd/proc/" + std::to_string(pid) + '/';
  std::set<std::int64_t> queued;
  for (const std::string& queue : root_.list(folder + "queues").or_empty()) {
    queued.insert(number(folder + "queues/" + (queue + "/gpuid")).value_or(0));
  }
  std::map<std::uint32_t, KfdUse> use;
  for (const auto& [id, minor] : *render_minor_by_gpu_id_) {
    const auto bytes = number(folder + "vram_" + std::to_string(id));
    if (!(bytes > 0) && !queued.contains(id)) continue;
    use[minor] = {bytes, number(folder + "sdma_" + std::to_string(id)),
                  number(folder + "stats_" + std::to_string(id) + "/cu_occupancy") > 0};
  }
  return use;
}

}  // namespace gputally
