#include "scene.hpp"

namespace gputally::testing {
namespace {

constexpr std::int64_t kPercent = kSecond / 100;

TEST_CASE("utilization adds the processes on each engine, then takes the busiest") {
  Scene scene({.process_engines = true});
  auto& first = scene.add_client(scene.add_process(10, "o"));
  auto& second = scene.add_client(scene.add_process(20, "o"));
  second.engines.push_back({"enc", "enc"});
  scene.poll();
  CHECK_FALSE(scene.device("utilization_percent"));
  first.engines[0].busy += 35 * kPercent;
  second.engines[0].busy += 45 * kPercent;
  second.engines[1].busy += 38 * kPercent;
  scene.poll();
  CHECK(*scene.device("utilization_percent") == Approx(80));
  CHECK(*scene.device("encoder_percent") == Approx(38));
  CHECK_FALSE(scene.device("decoder_percent"));
  CHECK(scene.device("holders") == 2);
  CHECK(*scene.holding("o", "utilization_percent") == Approx(80));
  CHECK(*value(scene.report, Kind::ProcessGpu, {{"pid", "20"}}, "utilization_percent") ==
        Approx(45));
  CHECK(*value(scene.report, Kind::GpuEngine, {{"engine", "gfx"}}, "engine_time_seconds") ==
        Approx(0.8));
  CHECK(*value(scene.report, Kind::ProcessEngine, {{"engine", "enc"}}, "engine_time_seconds") ==
        Approx(0.38));
}

TEST_CASE("busy once and idle since") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(1, "o"));
  scene.poll();
  CHECK(scene.holding("o", "activity") == word(Activity::Unknown));
  client.engines[0].busy += 270 * kSecond;
  scene.poll(300);
  for (int minute = 0; minute < 120; ++minute) scene.poll(60);
  CHECK(scene.holding("o", "activity") == word(Activity::Idle));
  CHECK(scene.holding("o", "idle_seconds") == 7200);
  CHECK(scene.device("idle_seconds") == 7200);
  CHECK(scene.holding("o", "held_seconds_total") == 7500);
  CHECK(scene.holding("o", "busy_seconds_total") == 300);
  CHECK(scene.holding("o", "idle_seconds_total") == 7200);
  client.engines[0].busy += kPercent;
  scene.poll();
  CHECK(scene.holding("o", "idle_seconds") == 0);
}

TEST_CASE("a burst between two reports resets the idle time") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(1, "o"));
  scene.poll();
  scene.poll(600);
  client.engines[0].busy += 30 * kPercent;
  scene.sample(5);
  scene.poll(55);
  CHECK(scene.holding("o", "activity") == word(Activity::Active));
  CHECK(scene.holding("o", "idle_seconds") == 55);
  CHECK(*scene.holding("o", "utilization_percent") == Approx(0.5));
}

TEST_CASE("capacity divides, cycles use their own clock, and a burst shows as 100") {
  Scene scene;
  auto& engine = scene.add_client(scene.add_process(1, "o")).engines[0];
  const auto after = [&](std::int64_t busy, std::optional<std::int64_t> clock) {
    engine.busy = busy;
    engine.clock = clock;
    scene.poll();
    return scene.holding("o", "utilization_percent").value_or(-1);
  };
  engine.capacity = 2;
  SECTION("nanoseconds") {
    after(0, {});
    CHECK(after(kSecond, {}) == Approx(50));
    CHECK(after(16 * kSecond, {}) == 100);
    CHECK(value(scene.report, Kind::GpuEngine, {}, "engine_time_seconds") == 16);
  }
  SECTION("cycles") {
    after(100, 5000);
    CHECK(after(600, 6000) == Approx(25));
  }
}

TEST_CASE("a counter that steps back is held at its highest, and is not called idle meanwhile") {
  Scene scene;
  auto& engine = scene.add_client(scene.add_process(1, "o")).engines[0];
  engine.busy = 10 * kSecond;
  scene.poll();
  for (const std::int64_t seconds : {8, 9}) {
    engine.busy = seconds * kSecond;
    scene.poll();
    CHECK(scene.holding("o", "activity") == word(Activity::Unknown));
  }
  engine.busy = 10 * kSecond + 20 * kPercent;
  scene.poll();
  CHECK(*scene.holding("o", "utilization_percent") == Approx(20));
}

TEST_CASE("one client that cannot be measured keeps its owner from being idle") {
  Scene scene;
  auto& known = scene.add_client(scene.add_process(1, "o"));
  scene.add_client(scene.add_process(2, "o")).measured = false;
  scene.poll();
  scene.poll();
  CHECK(scene.holding("o", "activity") == word(Activity::Unknown));
  CHECK_FALSE(scene.holding("o", "idle_seconds"));
  CHECK(scene.holding("o", "idle_seconds_total") == 0);
  CHECK_FALSE(scene.device("idle_seconds"));
  known.engines[0].busy += 5 * kPercent;
  scene.poll();
  CHECK(scene.holding("o", "activity") == word(Activity::Active));
  CHECK_FALSE(scene.holding("o", "utilization_percent"));
}

TEST_CASE("an owner whose short jobs call the driver unseen is not idle") {
  Scene scene;
  scene.add_client(scene.add_process(1, "o"));
  scene.poll();
  scene.poll();
  auto& child = scene.add_process(2, "o");
  child.born = child.ended = true;
  child.readings.set(metric("ioctls_total"), 40);
  scene.poll();
  CHECK(scene.holding("o", "activity") == word(Activity::Unknown));
}

TEST_CASE("a device shows the higher of its own utilization and its clients' sum") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(1, "o"));
  DeviceSample& device = scene.rest.devices[0];
  const auto used = [&](std::int64_t own_percent) {
    device.readings.set(metric("utilization_percent"), own_percent * 1000);
    client.engines[0].busy += 10 * kPercent;
    scene.poll();
    return *scene.device("utilization_percent");
  };
  used(0);
  CHECK(used(4) == Approx(10));
  CHECK(used(99) == Approx(99));
  device.prefer_own_utilization = true;
  CHECK(used(4) == Approx(4));
  device.prefer_own_utilization = client.measured = false;
  CHECK(used(4) == Approx(4));
}

TEST_CASE("any counter of a client, and any percentage of a device, reaches its row") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(1, "o"));
  scene.poll();
  // No driver gives this counter for a client. It stands for one that is added to the catalogue.
  client.readings.set(metric("busy_seconds_total"), 7 * kSecond);
  scene.rest.devices[0].readings.set(metric("tensor_active_percent"), 20000);
  scene.sample();
  scene.rest.devices[0].readings.set(metric("tensor_active_percent"), 40000);
  scene.poll();
  CHECK(scene.holding("o", "busy_seconds_total") == 7);
  CHECK(scene.device("tensor_active_percent") == 30);
}

TEST_CASE("the idle clock pauses while nothing is known") {
  Scene scene;
  auto& job = scene.add_process(1, "o");
  auto& client = scene.add_client(job);
  client.readings.set(metric("memory_dedicated_bytes"), 4096);
  job.readings.set(metric("ioctls_total"), 0);
  scene.poll();
  scene.poll(3600);
  client.measured = false;
  double gap = 60;
  double expected = 0;
  SECTION("and carries on") {
    expected = 3600;
  }
  SECTION("and resets after five minutes") {
    gap = 301;
  }
  SECTION("and resets if the holder's memory changed") {
    client.readings.set(metric("memory_dedicated_bytes"), 8192);
  }
  SECTION("and resets if the holder called the driver") {
    job.readings.set(metric("ioctls_total"), 1);
  }
  scene.poll(gap);
  CHECK(scene.holding("o", "activity") == word(Activity::Unknown));
  CHECK_FALSE(scene.holding("o", "idle_seconds"));
  client.measured = true;
  scene.poll(10);
  CHECK(scene.holding("o", "idle_seconds") == expected + 10);
}

TEST_CASE("counters that stood still while their reader was stalled prove that time idle") {
  Scene scene;
  auto& engine = scene.add_client(scene.add_process(1, "o")).engines[0];
  engine.busy = kSecond;
  scene.poll();
  scene.poll(100);
  const ClientSample client = scene.clients.front();
  scene.clients.front() = {.gpu = "A", .id = "holder 1", .pid = 1};
  scene.rest.devices[0].unread = true;
  scene.poll(20);
  scene.clients.front() = client;
  scene.rest.devices[0].unread = false;
  scene.poll(5);
  CHECK(scene.holding("o", "idle_seconds") == 125);
}

TEST_CASE("a quiet device proves idle a client that cannot be measured, and one whose child left") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(1, "o"));
  client = {.gpu = "A", .id = "kfd", .pid = 1};
  const auto activity = [&](bool whole_window, double share) {
    const Nanos now = scene.rest.time;
    scene.rest.devices[0].use = {now, now + Nanos(kSecond), whole_window};
    scene.rest.devices[0].use->shares[kAnyEngine] = share;
    scene.poll();
    return scene.holding("o", "activity");
  };
  activity(true, 0);
  CHECK(activity(true, 0) == word(Activity::Idle));
  auto& child = scene.add_process(2, "o");
  child.born = child.ended = true;
  child.readings.set(metric("ioctls_total"), 40);
  CHECK(activity(true, 0) == word(Activity::Idle));
  scene.processes.pop_back();
  CHECK(scene.holding("o", "idle_seconds") == 2);
  CHECK(activity(false, 0) == word(Activity::Unknown));
  CHECK(activity(true, 0.5) == word(Activity::Unknown));
  CHECK(activity(true, 0) == word(Activity::Idle));
  CHECK(scene.holding("o", "idle_seconds") == 1);
  client.working = true;
  CHECK(activity(false, 0) == word(Activity::Active));
}

TEST_CASE("the idle time for alerts spares small, graphics-only and software holders") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(1, "o"));
  client.readings.set(metric("memory_dedicated_bytes"), 256 << 20);
  double expected = 0;
  SECTION("none of those") {
    expected = 9;
  }
  SECTION("small") {
    client.readings.set(metric("memory_dedicated_bytes"), 255 << 20);
  }
  SECTION("graphics only") {
    client.readings.set(metric("graphics_only"), 1);
  }
  SECTION("software") {
    scene.rest.devices[0].readings.set(metric("software"), 1);
  }
  scene.poll();
  scene.poll(9);
  CHECK(scene.holding("o", "idle_seconds") == 9);
  CHECK(scene.holding("o", "notable_idle_seconds") == expected);
}

TEST_CASE("a PID that only the driver knows has rows under unknown") {
  Scene scene;
  auto& client = scene.add_client(scene.add_process(7, "o"));
  client.readings.set(metric("memory_dedicated_bytes"), 4096);
  SECTION("absent") {
    scene.processes.clear();
  }
  SECTION("of another namespace") {
    client.foreign = true;
  }
  scene.poll();
  CHECK(scene.holding("unknown", "memory_dedicated_bytes") == 4096);
  CHECK_FALSE(scene.holding("o", "activity"));
}

TEST_CASE("starved means waiting for CPU for two polls while using little of a GPU") {
  Scene scene;
  auto& job = scene.add_process(1, "o");
  auto& client = scene.add_client(job);
  const auto starved = [&](std::int64_t wait_percent, std::int64_t use_percent) {
    job.readings.add(metric("runqueue_seconds_total"), wait_percent * kPercent);
    client.engines[0].busy += use_percent * kPercent;
    scene.poll();
    return scene.owner("o", "cpu_starved");
  };
  CHECK_FALSE(starved(0, 0));
  CHECK(starved(60, 20) == 0);
  CHECK(starved(60, 20) == 1);
  CHECK(starved(60, 51) == 0);
  client.measured = false;
  CHECK_FALSE(starved(60, 0));
  CHECK(starved(40, 0) == 0);
}

}  // namespace
}  // namespace gputally::testing
