// Random true workloads, as a driver that samples would tell of them.

#include <random>

#include "simulated_gpu.hpp"

namespace gputally::testing {
namespace {

using standin::Load;
using standin::Micros;

constexpr unsigned kSubject = 41;
constexpr unsigned kNeighbour = 42;
constexpr unsigned kSeeds = 12;

Micros micros(double seconds) {
  return static_cast<Micros>(seconds * 1e6);
}

/// The choices of one seeded case.
class Dice {
 public:
  Dice(unsigned seed, SimulatedGpu& gpu) : random_(seed) {
    gpu.model.seed = seed;
    gpu.model.clock_offset = seed % 2 == 0 ? 0 : micros(1.7e9);
    gpu.model.omits_zero_records = seed % 4 < 2;
    gpu.model.left_out_chance = 0.02;
    gpu.holders = {kSubject};
    interval = std::array{2.0, 10.0, 60.0}.at(seed % 3);
  }

  double between(double least, double most) {
    return least + (most - least) * static_cast<double>(random_() % 10000) / 10000;
  }

  /// Work that takes `percent` of one engine's time, steadily or in bursts up to 20 s apart.
  Load work(double percent, bool on_any_engine) {
    Load load{.pid = kSubject, .from = micros(between(1, 20))};
    const auto engine =
        standin::kEngines.at(on_any_engine ? random_() % standin::kEngines.size() : 0);
    load.*engine = percent;
    if (random_() % 3 == 0) return load;
    load.*engine = between(std::max(percent, 30.0), 100);
    load.period = micros(between(0.3, 20));
    load.burst = static_cast<Micros>(static_cast<double>(load.period) * percent / load.*engine) + 1;
    return load;
  }

  /// Adds a job that keeps the GPU 80 % busy or more, with a short pause after each of its steps.
  void add_busy_neighbour(SimulatedGpu& gpu) {
    const Micros period = micros(between(0.5, 30));
    gpu.holders.push_back(kNeighbour);
    gpu.model.loads.push_back(
        {.pid = kNeighbour,
         .sm = between(90, 99),
         .memory = between(5, 60),
         .period = period,
         .burst = static_cast<Micros>(static_cast<double>(period) * between(0.9, 1))});
  }

  double interval;

 private:
  std::mt19937_64 random_;
};

TEST_CASE(
    "a process that uses 1 % or more is not idle for a minute alone, nor for five beside a busy "
    "job") {
  for (unsigned seed = 0; seed < 2 * kSeeds; ++seed) {
    SimulatedGpu gpu;
    Dice dice(seed, gpu);
    const bool shared = seed >= kSeeds;
    gpu.model.loads = {dice.work(seed % 2 == 0 ? 1 : dice.between(1, 10), !shared)};
    if (shared) dice.add_busy_neighbour(gpu);
    double longest = 0;
    while (gpu.seconds() < (shared ? 1500 : 400)) {
      gpu.poll(dice.interval);
      longest = std::max(longest, gpu.of(kSubject, "idle_seconds").value_or(0));
    }
    CAPTURE(seed);
    CHECK(longest < (shared ? 300 : 60));
  }
}

TEST_CASE("a process that does nothing has an idle time within a minute of the truth") {
  for (unsigned seed = 0; seed < 2 * kSeeds; ++seed) {
    SimulatedGpu gpu;
    Dice dice(seed, gpu);
    const bool shared = seed >= kSeeds;
    const bool troubled = seed % 4 != 0;
    const double last_work = dice.between(20, 60);
    gpu.model.loads = {{.pid = kSubject,
                        .sm = dice.between(20, 100),
                        .until = SimulatedGpu::kStart + micros(last_work)}};
    if (shared) dice.add_busy_neighbour(gpu);
    gpu.failure_chance = gpu.late_chance = troubled ? 0.05 : 0;
    int reports = 0;
    int with_idle_time = 0;
    double worst = 0;
    while (gpu.seconds() < 1500) {
      gpu.poll(dice.interval);
      const double truth = gpu.seconds() - last_work;
      if (truth < (shared ? 360 : 60)) continue;
      const auto idle = gpu.of(kSubject, "idle_seconds");
      ++reports;
      with_idle_time += idle ? 1 : 0;
      worst = std::max(worst, std::abs(idle.value_or(truth) - truth));
    }
    CAPTURE(seed, reports);
    CHECK(worst < 60);
    // The report after a read that failed has no idle time, since nothing is known of that moment.
    CHECK(with_idle_time >= reports * (troubled ? 0.7 : 0.9));
  }
}

TEST_CASE("a steady 5 % beside a 95 % is idle in at most one report of fifty") {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SimulatedGpu gpu;
    const Dice dice(seed, gpu);
    gpu.holders.push_back(kNeighbour);
    gpu.model.loads = {{.pid = kSubject, .sm = 5}, {.pid = kNeighbour, .sm = 95}};
    int idle = 0;
    for (int report = 0; report < 200; ++report) {
      gpu.poll(std::min(dice.interval, 10.0));
      idle += gpu.is(kSubject, Activity::Idle) ? 1 : 0;
    }
    CAPTURE(seed);
    CHECK(idle <= 4);
  }
}

TEST_CASE("a sole holder's mean utilization over a minute is within 2 points") {
  for (unsigned seed = 0; seed < 3 * kSeeds; ++seed) {
    SimulatedGpu gpu;
    Dice dice(seed, gpu);
    gpu.model.loads = {dice.work(dice.between(1, 100), false)};
    gpu.poll(0);
    double holder = 0;
    double device = 0;
    while (gpu.seconds() < 60) {
      gpu.poll(dice.interval);
      holder += gpu.of(kSubject, "utilization_percent").value() * dice.interval / 60;
      device += gpu.scene.device("utilization_percent").value() * dice.interval / 60;
    }
    const double truth =
        gpu.model.true_mean(&Load::sm, SimulatedGpu::kStart, SimulatedGpu::kStart + micros(60));
    CAPTURE(seed);
    CHECK(holder == Approx(truth).margin(2));
    CHECK(device == Approx(truth).margin(2));
  }
}

TEST_CASE("a request of 100 ms every 15 s resets the idle time each time, on either clock") {
  SimulatedGpu gpu;
  gpu.model.clock_offset = GENERATE(micros(0), micros(1.7e9));
  gpu.holders = {kSubject};
  gpu.model.loads = {{.pid = kSubject, .sm = 100, .period = micros(15), .burst = micros(0.1)}};
  int active = 0;
  for (int report = 0; report < 60; ++report) {
    gpu.poll(2);
    active += gpu.is(kSubject, Activity::Active) ? 1 : 0;
    REQUIRE(gpu.of(kSubject, "idle_seconds").value_or(0) <= 16);
  }
  CHECK(active >= 8);
}

TEST_CASE("work that nobody is named for is its only holder's, and leaves two holders unknown") {
  SimulatedGpu gpu;
  gpu.model.loads = {GENERATE(Load{.sm = 4}, Load{.encoder = 80}, Load{.memory = 30},
                              Load{.jpeg = 9}, Load{.ofa = 9})};
  const bool alone = GENERATE(true, false);
  gpu.holders = alone ? std::vector{kSubject} : std::vector{kSubject, kNeighbour};
  for (int report = 0; report < 32; ++report) {
    gpu.poll(2);
    REQUIRE(gpu.is(kSubject, alone ? Activity::Active : Activity::Unknown));
  }
}

TEST_CASE("a neighbour that is named at 1 % does not explain a full device") {
  SimulatedGpu gpu;
  gpu.holders = {kSubject, kNeighbour};
  gpu.model.loads = {{.sm = 100, .until = SimulatedGpu::kStart + micros(63)},
                     {.kind = Load::Kind::Claim, .pid = kNeighbour, .sm = 1}};
  for (int report = 0; report < 32; ++report) {
    gpu.poll(2);
    REQUIRE(gpu.is(kSubject, Activity::Unknown));
  }
  gpu.poll(2);
  CHECK(gpu.of(kSubject, "idle_seconds") == 2);
}

TEST_CASE("one second at 100 % in a report of two is 50 %") {
  SimulatedGpu gpu;
  gpu.holders = {kSubject};
  const Micros from = SimulatedGpu::kStart + micros(4.5);
  gpu.model.loads = {{.pid = kSubject, .sm = 100, .from = from, .until = from + micros(1)}};
  for (int report = 0; report < 3; ++report) gpu.poll(2);
  CHECK(*gpu.of(kSubject, "utilization_percent") == Approx(50).margin(5));
  CHECK(*gpu.scene.device("utilization_percent") == Approx(50).margin(5));
}

TEST_CASE("a burst is still seen after the driver's clock has stepped") {
  SimulatedGpu gpu;
  gpu.holders = {kSubject};
  gpu.model.clock_offset = micros(1.7e9);
  gpu.model.clock_steps = {
      {SimulatedGpu::kStart + micros(10), GENERATE(micros(-3600), micros(3600))}};
  const Micros from = SimulatedGpu::kStart + micros(40.5);
  gpu.model.loads = {{.pid = kSubject, .sm = 100, .from = from, .until = from + micros(0.1)}};
  while (gpu.seconds() < 42) gpu.poll(2);
  CHECK(gpu.is(kSubject, Activity::Active));
}

}  // namespace
}  // namespace gputally::testing
