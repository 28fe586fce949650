#include "scene.hpp"

namespace gputally::testing {
namespace {

constexpr Metric kCpu = metric("cpu_seconds_total");

TEST_CASE("a first sighting gives a total and no rate, and nothing to the owner") {
  Scene scene;
  auto& job = scene.add_process(1, "o");
  job.readings.set(kCpu, 100 * kSecond);
  scene.poll();
  CHECK(scene.process("1", "cpu_seconds_total") == 100);
  CHECK_FALSE(scene.process("1", "cpu_cores"));
  CHECK_FALSE(scene.process("1", "rss_bytes"));
  job.readings.add(kCpu, kSecond);
  scene.poll(2);
  CHECK(scene.process("1", "cpu_cores") == 0.5);
  CHECK(scene.owner("o", "cpu_seconds_total") == 1);
}

TEST_CASE("a process that is born and ends between polls counts whole, and has no row") {
  Scene scene;
  scene.poll();
  auto& job = scene.add_process(1, "o");
  job.born = job.ended = true;
  job.readings.set(kCpu, kSecond);
  job.readings.set(metric("rss_bytes"), 5);
  scene.poll(2);
  CHECK(scene.owner("o", "cpu_cores") == 0.5);
  CHECK_FALSE(scene.owner("o", "rss_bytes"));
  CHECK_FALSE(scene.process("1", "cpu_seconds_total"));
  scene.poll();
  CHECK_FALSE(scene.owner("o", "processes"));
  job.key.pid = 2;
  scene.poll();
  CHECK(scene.owner("o", "cpu_seconds_total") == 2);
}

TEST_CASE("a reset or a missed reading gives no rate, and no level is repeated") {
  Scene scene;
  auto& job = scene.add_process(1, "o");
  job.readings.set(kCpu, 10 * kSecond);
  job.readings.set(metric("rss_bytes"), 5);
  scene.poll();
  job.readings.set(kCpu, kSecond);
  scene.poll();
  CHECK(scene.process("1", "cpu_seconds_total") == 10);
  CHECK_FALSE(scene.process("1", "cpu_cores"));
  job.readings.clear();
  scene.poll();
  CHECK_FALSE(scene.process("1", "cpu_seconds_total"));
  CHECK_FALSE(scene.owner("o", "rss_bytes"));
  job.readings.set(kCpu, 3 * kSecond);
  scene.poll();
  CHECK(scene.process("1", "cpu_seconds_total") == 12);
  CHECK_FALSE(scene.process("1", "cpu_cores"));
}

TEST_CASE("an owner of sleeping processes has rates of 0, and misses nothing when they wake") {
  Scene scene({.processes = ProcessRows::Gpu});
  auto& job = scene.add_process(1, "o");
  job.readings.set(kCpu, 10 * kSecond);
  for (const int rss : {5, 5, 3}) {
    job.readings.set(metric("rss_bytes"), rss);
    scene.poll();
  }
  CHECK(scene.owner("o", "cpu_cores") == 0);
  CHECK(scene.owner("o", "rss_bytes") == 3);
  job.readings.add(kCpu, kSecond);
  scene.poll(2);
  CHECK(scene.owner("o", "cpu_cores") == 0.5);

  // A total that was missed gives no rate, though it has not grown.
  const Readings readings = std::exchange(job.readings, {});
  scene.poll();
  CHECK_FALSE(scene.owner("o", "cpu_seconds_total"));
  job.readings = readings;
  scene.poll();
  CHECK_FALSE(scene.owner("o", "cpu_cores"));

  scene.add_client(job);
  scene.poll();
  CHECK(scene.process("1", "cpu_seconds_total") == 11);
}

TEST_CASE("a report's rates span all of its samples") {
  Scene scene;
  auto& job = scene.add_process(1, "o");
  job.readings.set(kCpu, 0);
  scene.poll();
  job.readings.add(kCpu, 5 * kSecond);
  scene.sample(5);
  scene.poll(15);
  CHECK(scene.owner("o", "cpu_cores") == 0.25);
}

TEST_CASE("a parent's quota counts, and pressure takes two polls") {
  Scene scene;
  scene.add_process(1, "o");
  scene.rest.groups = {{"leaf", "o"}, {"parent", "o"}};
  const auto pass = [&](std::int64_t throttled) {
    for (const auto& [place, share] : {std::pair(0, 0), std::pair(1, 1)}) {
      Readings& readings = scene.rest.groups.at(place).readings;
      readings.add(metric("cpu_periods"), std::int64_t{100} * share);
      readings.add(metric("cpu_throttled_periods"), throttled * share);
      readings.add(metric("cpu_throttled_seconds_total"), throttled * share * kSecond / 10);
    }
    scene.poll(10);
    return scene.owner("o", "cpu_pressured");
  };
  CHECK_FALSE(pass(0));
  CHECK(pass(80) == 0);
  CHECK(*scene.owner("o", "cpu_throttled_fraction") == Approx(0.8));
  CHECK(*scene.owner("o", "cpu_throttled_periods_fraction") == Approx(0.8));
  CHECK(pass(80) == 1);
  CHECK(pass(19) == 0);
  CHECK(pass(80) == 0);
  scene.rest.groups[0].readings.set(metric("cpu_pressure_avg10"), 10001);
  CHECK(pass(0) == 1);
}

TEST_CASE("a row is kept against newcomers, and yields only to a GPU holder") {
  Scene scene({.max_owners = 1});
  scene.add_process(5, "first");
  scene.poll();
  auto& second = scene.add_process(1, "second");
  scene.poll();
  CHECK(scene.owner("first", "processes") == 1);
  CHECK(scene.owner("other", "folded") == 1);
  second.holds_gpu = true;
  scene.poll();
  CHECK(scene.owner("second", "processes") == 1);
  CHECK_FALSE(scene.owner("first", "processes"));
}

TEST_CASE("the named syscalls are sticky, yet a lastingly busier one takes a place") {
  Scene scene({.max_syscalls = 2, .sends_per_request = 2});
  scene.rest.syscall_names = std::make_shared<std::vector<std::string>>(
      std::vector<std::string>{"other", "read", "mmap", "sendto"});
  auto& job = scene.add_process(1, "o");
  const auto rate = [&](std::string_view name) {
    return value(scene.report, Kind::OwnerSyscall, {{"name", name}}, "rate_per_sec");
  };
  scene.poll();
  job.syscalls[1] = 1000;
  job.syscalls[2] = 10;
  scene.poll();
  CHECK_FALSE(scene.owner("o", "request_rate_estimate"));
  for (int polls = 1; polls <= 4; ++polls) {
    job.syscalls[1] += 1000;
    job.syscalls[3] += 100;
    scene.poll();
    CHECK(rate("read") == 1000);
    CHECK(rate(polls < 3 ? "other" : "sendto") == 100);
    CHECK(scene.owner("o", "request_rate_estimate") == 50);
  }
  CHECK_FALSE(rate("mmap"));
}

TEST_CASE("a sampled syscall's rate is over the time that its windows stand for, or absent") {
  Scene scene({.sends_per_request = 2});
  scene.rest.syscall_names =
      std::make_shared<std::vector<std::string>>(std::vector<std::string>{"other", "sendto"});
  scene.rest.syscall_coverage = 0.01;
  scene.rest.syscall_time = Nanos{};
  auto& job = scene.add_process(1, "o");
  job.holds_gpu = true;
  const auto rate_after = [&](std::int64_t calls, std::int64_t measured_seconds) {
    job.syscalls[1] += calls;
    *scene.rest.syscall_time += std::chrono::seconds(measured_seconds);
    scene.poll(0.5);
    const auto rate = value(scene.report, Kind::OwnerSyscall, {}, "rate_per_sec");
    CHECK(value(scene.report, Kind::ProcessSyscall, {}, "rate_per_sec") == rate);
    CHECK(scene.owner("o", "request_rate_estimate").has_value() == rate.has_value());
    return rate;
  };
  rate_after(0, 0);
  CHECK(rate_after(1000, 1) == 1000);
  CHECK_FALSE(rate_after(0, 0));
  CHECK(value(scene.report, Kind::OwnerSyscall, {}, "calls_total") == 1000);
  CHECK(rate_after(2000, 2) == 1000);
  // A poll cuts a window in two.
  CHECK_FALSE(rate_after(300, 0));
  CHECK(rate_after(700, 1) == 1000);
  CHECK(rate_after(0, 1) == 0);

  scene.rest.syscall_coverage = 1;
  CHECK(rate_after(500, 0) == 1000);
}

TEST_CASE("wait percentiles fall in the bucket of their rank") {
  Counts waits;
  CHECK_FALSE(wait_percentile(waits, 0.5));
  waits[20] = 90;
  waits[41] = 10;
  CHECK(*wait_percentile(waits, 0.45) == Approx(1024 * 1.25));
  CHECK(*wait_percentile(waits, 0.95) == Approx((1 << 20) * 1.75));
}

}  // namespace
}  // namespace gputally::testing
