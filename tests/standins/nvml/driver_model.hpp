#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "core/gpu/nvml/api.hpp"

// What NVIDIA's driver would say of work whose true shape is known.
//
// The driver keeps a ring of its last 72 ticks. For each engine, a tick has how busy the engine was
// since the tick before, and the one process, if any, that was on the engine as the tick was taken.
// That process is credited with the whole figure. So a process with 5 % of a busy GPU is named in
// one tick of twenty, at 100 %, and a sole process at 50 % is named in half of them, at 50 %.
//
// The model has no state and no clock. An answer depends on the members and the arguments alone:
//
//   SampledGpu gpu{.seed = 7, .loads = {{.pid = 41, .sm = 95}, {.pid = 42, .sm = 5}}};
//   const std::vector<nvml::ProcessUse> records = gpu.process_use(60 * kSecond, cursor);
//
// Arguments of type Micros are true times, from any positive origin. Cursors and the times in
// answers are on the driver's clock: see driver_time(). An empty answer stands for NOT_FOUND.

namespace gputally::standin {

using Micros = std::int64_t;

constexpr Micros kMillisecond = 1000;
constexpr Micros kSecond = 1000 * kMillisecond;
constexpr Micros kForever = std::numeric_limits<Micros>::max();
/// A real card's ring had 71 ticks over 11.75 s.
constexpr Micros kTick = 167857;
constexpr std::int64_t kRingTicks = 72;
constexpr unsigned kNobody = 0;

/// A number in [0, 1) that looks random, and is the same for the same arguments everywhere.
inline double draw(std::uint64_t seed, std::uint64_t first, std::uint64_t second = 0) {
  std::uint64_t state = 0;
  for (const std::uint64_t word : {seed, first, second}) {
    // These are the constants of SplitMix64.
    state += word + 0x9E3779B97F4A7C15U;
    state = (state ^ (state >> 30U)) * 0xBF58476D1CE4E5B9U;
    state = (state ^ (state >> 27U)) * 0x94D049BB133111EBU;
    state ^= state >> 31U;
  }
  return static_cast<double>(state >> 11U) * 0x1p-53;
}

/// Something that truly happens on a GPU. Its figures hold while it is on.
struct Load {
  enum class Kind {
    Work,   ///< It keeps engines busy, and `pid` is named when a tick finds it there.
    Floor,  ///< The engines are at least this busy, and nobody is named for the difference.
    Claim,  ///< The driver names `pid` at just these figures, whatever the engines do.
  };

  Kind kind = Kind::Work;
  unsigned pid = kNobody;
  // The share of each engine's time, in percent, taken in slices much shorter than a tick.
  double sm = 0;
  double memory = 0;
  double encoder = 0;
  double decoder = 0;
  double jpeg = 0;
  double ofa = 0;
  Micros from = 0;
  Micros until = kForever;
  /// With a period, it is on for the first `burst` of each period, counted from `from`.
  Micros period = 0;
  Micros burst = 0;
  // The rest shows in no tick. The first three are percentages, and traffic is in bytes a second.
  double sm_active = 0;
  double tensor = 0;
  double dram = 0;
  double pcie_sent = 0;
  double pcie_received = 0;
  double link_sent = 0;
  double link_received = 0;
  double milliwatts = 0;

  /// How long it has been on by `time`.
  [[nodiscard]] Micros time_on(Micros time) const {
    if (time <= from || until <= from) return 0;
    const Micros age = (time < until ? time : until) - from;
    if (period <= burst || period == 0) return age;
    return age / period * burst + (age % period < burst ? age % period : burst);
  }

  /// Whether it is on in the microsecond that ends at `time`.
  [[nodiscard]] bool is_on(Micros time) const { return time_on(time) > time_on(time - 1); }
};

/// One of a load's figures, as in `&Load::sm`.
using Figure = double Load::*;

constexpr std::array<Figure, 6> kEngines{&Load::sm,      &Load::memory, &Load::encoder,
                                         &Load::decoder, &Load::jpeg,   &Load::ofa};

/// Null for a type that is no engine's.
inline Figure engine_of(nvml::SamplingType type) {
  using enum nvml::SamplingType;
  constexpr std::array kTypes{Gpu, Memory, Encoder, Decoder, Jpeg, Ofa};
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i] == type) return kEngines[i];
  }
  return nullptr;
}

/// From the true time `at` on, the driver's clock is ahead by `by` more.
struct ClockStep {
  Micros at = 0;
  Micros by = 0;
};

struct SampledGpu {
  std::uint64_t seed = 0;
  std::vector<Load> loads;
  /// The driver's clock less the true time. This chooses between Unix time and time since boot.
  Micros clock_offset = 0;
  std::vector<ClockStep> clock_steps;
  /// The chance, from 0 to 1, that an answer leaves out a process that was named.
  double left_out_chance = 0;
  /// Whether a process whose means all round to 0 is left out. Otherwise it has a record of zeros.
  bool omits_zero_records = false;
  /// How many ticks the device's present utilization covers: from 1 to 6, by product.
  int utilization_ticks = 1;

  [[nodiscard]] Micros driver_time(Micros time) const {
    Micros result = time + clock_offset;
    for (const ClockStep& step : clock_steps) result += time >= step.at ? step.by : 0;
    return result;
  }

  /// The answer of nvmlDeviceGetProcessesUtilizationInfo. Each record is a mean over all ticks
  /// after the cursor, and bears the time of the last tick that named its process.
  [[nodiscard]] std::vector<nvml::ProcessUse> process_use(Micros now, std::uint64_t cursor) const {
    return records(now, cursor, kEngines.size());
  }

  /// The answer of nvmlDeviceGetProcessUtilization, which knows nothing of JPEG and optical flow.
  [[nodiscard]] std::vector<nvml::ProcessSample> process_samples(Micros now,
                                                                 std::uint64_t cursor) const {
    std::vector<nvml::ProcessSample> samples;
    for (const nvml::ProcessUse& use : records(now, cursor, 4)) {
      samples.push_back({use.pid, use.microseconds, use.sm, use.memory, use.encoder, use.decoder});
    }
    return samples;
  }

  /// The answer of nvmlDeviceGetSamples, oldest first. The values' type is Unsigned.
  [[nodiscard]] std::vector<nvml::Sample> device_samples(nvml::SamplingType type, Micros now,
                                                         std::uint64_t cursor) const {
    const Loads recent = loads_in_ring(now);
    const Figure engine = engine_of(type);
    std::vector<nvml::Sample> samples;
    for (const Micros tick : ticks_after(now, cursor)) {
      samples.push_back({stamp(tick), {busy(recent, engine, tick)}});
    }
    return samples;
  }

  /// The answer of nvmlDeviceGetUtilizationRates, in which the video engines have no part.
  [[nodiscard]] nvml::Utilization utilization(Micros now) const {
    return {present_percent(&Load::sm, now), present_percent(&Load::memory, now)};
  }

  /// An engine's utilization over the newest ticks, as the calls without a cursor give it.
  [[nodiscard]] unsigned present_percent(Figure engine, Micros now) const {
    const Loads recent = loads_in_ring(now);
    double sum = 0;
    for (int age = 0; age < utilization_ticks; ++age) {
      sum += busy(recent, engine, (now / kTick - age) * kTick);
    }
    return rounded(sum / utilization_ticks);
  }

  /// The true mean of a figure over (from, until], for the whole GPU or for one process's work. It
  /// can pass 100 % if the loads ask for more than there is.
  [[nodiscard]] double true_mean(Figure figure, Micros from, Micros until,
                                 std::optional<unsigned> pid = std::nullopt) const {
    Loads chosen;
    for (const Load& load : loads) {
      if (!pid || (load.pid == *pid && load.kind == Load::Kind::Work)) chosen.push_back(&load);
    }
    return mean(chosen, figure, from, until);
  }

  /// A rate's true sum over (from, until]: bytes of traffic, or millijoules of `milliwatts`.
  [[nodiscard]] double true_total(Figure rate, Micros from, Micros until) const {
    return true_mean(rate, from, until) * static_cast<double>(until - from) / kSecond;
  }

  /// The last time up to `now` at which the process truly had work on an engine.
  [[nodiscard]] std::optional<Micros> true_last_work(unsigned pid, Micros now) const {
    std::optional<Micros> last;
    for (const Load& load : loads) {
      if (load.pid != pid || load.kind != Load::Kind::Work || load.time_on(now) == 0) continue;
      if (std::ranges::none_of(kEngines, [&](Figure engine) { return load.*engine > 0; })) continue;
      Micros end = std::min(now, load.until);
      if (!load.is_on(end)) end -= (end - 1 - load.from) % load.period + 1 - load.burst;
      last = std::max(last.value_or(end), end);
    }
    return last;
  }

 private:
  using Loads = std::vector<const Load*>;

  /// A process's figures on each engine, added up over the ticks that named it.
  struct Credit {
    Micros last_tick = 0;
    std::array<double, kEngines.size()> sums{};
  };

  // NOLINTNEXTLINE(bugprone-incorrect-roundings): no percentage is negative.
  static unsigned rounded(double percent) { return static_cast<unsigned>(percent + 0.5); }

  [[nodiscard]] std::uint64_t stamp(Micros tick) const {
    return static_cast<std::uint64_t>(driver_time(tick));
  }

  [[nodiscard]] Loads loads_in_ring(Micros now) const {
    Loads recent;
    for (const Load& load : loads) {
      if (load.from < now && load.until > now - (kRingTicks + 1) * kTick) recent.push_back(&load);
    }
    return recent;
  }

  /// The true times of the ring's ticks that the driver stamped later than `cursor`.
  [[nodiscard]] std::vector<Micros> ticks_after(Micros now, std::uint64_t cursor) const {
    std::vector<Micros> ticks;
    const Micros oldest = std::max(kTick, (now / kTick - kRingTicks + 1) * kTick);
    for (Micros tick = oldest; tick <= now; tick += kTick) {
      const Micros time = clock_steps.empty() ? tick + clock_offset : driver_time(tick);
      if (time > 0 && static_cast<std::uint64_t>(time) > cursor) ticks.push_back(tick);
    }
    return ticks;
  }

  static double mean(const Loads& among, Figure figure, Micros from, Micros until) {
    double work = 0;
    double floor = 0;
    for (const Load* load : among) {
      if (load->*figure <= 0 || load->kind == Load::Kind::Claim) continue;
      const auto on = static_cast<double>(load->time_on(until) - load->time_on(from));
      (load->kind == Load::Kind::Floor ? floor : work) += load->*figure * on;
    }
    return until > from ? (work > floor ? work : floor) / static_cast<double>(until - from) : 0;
  }

  static unsigned busy(const Loads& among, Figure engine, Micros tick) {
    const double percent = mean(among, engine, tick - kTick, tick);
    return percent < 100 ? rounded(percent) : 100;
  }

  /// Who is on the engine at the instant of a tick. `lot` is that tick's draw.
  static unsigned occupant(const Loads& working, Figure engine, double lot) {
    double wanted = 0;
    for (const Load* load : working) wanted += load->*engine;
    double place = lot * (wanted > 100 ? wanted : 100);
    if (place >= wanted) return kNobody;
    for (const Load* load : working) {
      place -= load->*engine;
      if (place < 0) return load->pid;
    }
    return kNobody;
  }

  [[nodiscard]] std::map<unsigned, Credit> credits(const Loads& recent,
                                                   const std::vector<Micros>& ticks,
                                                   std::size_t engines) const {
    std::map<unsigned, Credit> by_pid;
    Loads working;
    for (const Micros tick : ticks) {
      working.clear();
      for (const Load* load : recent) {
        if (load->kind == Load::Kind::Work && load->is_on(tick)) working.push_back(load);
      }
      if (working.empty()) continue;
      const double lot = draw(seed, static_cast<std::uint64_t>(tick / kTick));
      for (std::size_t i = 0; i < engines; ++i) {
        const unsigned pid = occupant(working, kEngines[i], lot);
        if (pid == kNobody) continue;
        Credit& credit = by_pid[pid];
        credit.last_tick = tick;
        credit.sums[i] += busy(recent, kEngines[i], tick);
      }
    }
    for (const Load* load : recent) {
      if (load->kind != Load::Kind::Claim) continue;
      for (const Micros tick : ticks) {
        if (!load->is_on(tick)) continue;
        Credit& credit = by_pid[load->pid];
        credit.last_tick = std::max(credit.last_tick, tick);
        for (std::size_t i = 0; i < engines; ++i) {
          credit.sums[i] = load->*kEngines[i] * static_cast<double>(ticks.size());
        }
      }
    }
    return by_pid;
  }

  [[nodiscard]] std::vector<nvml::ProcessUse> records(Micros now, std::uint64_t cursor,
                                                      std::size_t engines) const {
    const std::vector<Micros> ticks = ticks_after(now, cursor);
    std::vector<nvml::ProcessUse> result;
    for (const auto& [pid, credit] : credits(loads_in_ring(now), ticks, engines)) {
      if (draw(seed, static_cast<std::uint64_t>(now / kTick), pid) < left_out_chance) continue;
      std::array<unsigned, kEngines.size()> means{};
      for (std::size_t i = 0; i < engines; ++i) {
        means[i] = rounded(credit.sums[i] / static_cast<double>(ticks.size()));
      }
      if (omits_zero_records && means == decltype(means){}) continue;
      result.push_back({stamp(credit.last_tick), pid, means[0], means[1], means[2], means[3],
                        means[4], means[5]});
    }
    return result;
  }
};

}  // namespace gputally::standin
