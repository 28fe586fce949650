#include "scene.hpp"

namespace gputally::testing {
namespace {

std::string_view cause_of(const Scene& scene, std::string_view owner) {
  for (const Row& row : scene.report.rows) {
    if (row.kind() == Kind::Owner && row.text("owner") == owner) return row.text("limited_by");
  }
  return {};
}

Limit first_fit(LimitSigns signs) {
  signs.knows_threads = true;
  const auto fits = fitting_limits(signs, {});
  return fits.empty() ? Limit::Unknown : fits.front().limit;
}

TEST_CASE("the first cause that fits is given") {
  CHECK(first_fit({.is_stopped = true, .throttled = 1}) == Limit::Stopped);
  CHECK(first_fit({.throttled = 0.5, .runqueue = 0.5, .cores = 0.5}) == Limit::CpuQuota);
  CHECK(first_fit({.runqueue = 0.5, .cores = 0.5}) == Limit::CpuContention);
  CHECK(first_fit({.runqueue = 0.5, .cores = 16}) == Limit::Unknown);
  CHECK(first_fit({.storage_share = 1, .major_faults_s = 500, .read_bytes_s = 1e8}) ==
        Limit::Memory);
  CHECK(
      first_fit(
          {.storage_share = 1, .major_faults_s = 500, .read_bytes_s = 1e8, .rss_growth_s = 1e8}) ==
      Limit::Storage);
  CHECK(first_fit({.is_unasked_server = true, .cores = 1, .busiest_thread = 1}) ==
        Limit::NoRequests);
  CHECK(first_fit({.cores = 1, .busiest_thread = 0.3, .python_holder = 1}) == Limit::OneThread);
  CHECK(first_fit({.cores = 4, .busiest_thread = 0.5, .python_holder = 4}) == Limit::Unknown);
  CHECK(first_fit({}) == Limit::Waiting);
  CHECK(fitting_limits({}, {}).empty());
  const auto fits =
      fitting_limits({.cores = 8, .workers = 8, .worker_cores = 0.98, .least_worker = 0.9}, {});
  CHECK(fits.at(0).evidence == "8 workers at 0.98 cores each, holder asleep");
}

TEST_CASE("a cause must fit twice running, and the causes' seconds add up") {
  Scene scene;
  ProcessSample& process = scene.add_process(1, "job");
  ClientSample& client = scene.add_client(process);
  process.threads = ThreadSigns{};
  std::string words;
  double limited = 0;
  scene.poll();
  for (const char step : std::string_view("sssTTTbbs")) {
    process.threads = ThreadSigns{.is_stopped = step == 'T'};
    if (step == 'b') client.engines[0].busy += 2 * kSecond;
    scene.poll(2);
    words.append(cause_of(scene, "job")).append(" ");
    limited += cause_of(scene, "job") == "none" ? 0 : 2;
  }
  CHECK(words == "unknown waiting waiting waiting stopped stopped none none waiting ");
  double sum = 0;
  for (const Row& row : scene.report.rows)
    sum += row.number(metric("limited_seconds_total")).value_or(0);
  CHECK(sum == limited);
  CHECK(value(scene.report, Kind::OwnerCause, {{"cause", "waiting"}}, "limiting") == 1);
  CHECK(value(scene.report, Kind::OwnerCause, {{"cause", "stopped"}}, "limiting") == 0);
}

TEST_CASE("a cause that is measured outlasts one report in which it does not fit, but not two") {
  const auto words_for = [](std::string_view steps) {
    Scene scene;
    ProcessSample& process = scene.add_process(1, "job");
    scene.add_client(process);
    scene.poll();
    std::string words;
    for (const char step : steps) {
      process.threads = ThreadSigns{.is_stopped = step == 'T', .waits_for_storage = step == 'D'};
      scene.poll();
      words.append(cause_of(scene, "job")).append(" ");
    }
    return words;
  };
  CHECK(words_for("DDsDss") == "unknown storage storage storage storage waiting ");
  CHECK(words_for("ssDss") == "unknown waiting waiting waiting waiting ");
  CHECK(words_for("DDTTs") == "unknown storage waiting stopped waiting ");
}

TEST_CASE(
    "the sharers of a busy GPU have no cause, and a holder that cannot be measured an unknown") {
  Scene scene;
  for (std::uint32_t pid = 1; pid <= 4; ++pid) {
    scene.add_client(scene.add_process(pid, "pod" + std::to_string(pid)));
  }
  scene.add_client(scene.add_process(5, "blind"), "B").measured = false;
  for (int second = 0; second < 4; ++second) {
    for (ClientSample& client : scene.clients) client.engines[0].busy += kSecond / 5;
    scene.poll();
  }
  CHECK(cause_of(scene, "pod1") == "none");
  CHECK(cause_of(scene, "blind") == "unknown");
}

TEST_CASE("an owner that waits for storage raises no idle alert") {
  Scene scene;
  ProcessSample& process = scene.add_process(1, "job");
  scene.add_client(process);
  process.threads = ThreadSigns{.waits_for_storage = true};
  for (int second = 0; second < 4; ++second) scene.poll();
  CHECK(scene.holding("job", "idle_seconds") == 3);
  CHECK(scene.holding("job", "notable_idle_seconds") == 0);
}

TEST_CASE("a full GPU spins only if it draws far less than it did, and moves nothing") {
  Scene scene;
  ClientSample& client = scene.add_client(scene.add_process(1, "ranks"));
  Readings& gpu = scene.rest.devices.front().readings;
  gpu.set(metric("power_limit_watts"), 700'000'000);
  const auto run = [&](std::int64_t watts, std::int64_t memory_percent, int seconds) {
    gpu.set(metric("power_watts"), watts * 1'000'000);
    gpu.set(metric("memory_activity_percent"), memory_percent * 1000);
    for (int second = 0; second < seconds; second += 5) {
      client.engines[0].busy += 5 * kSecond;
      scene.poll(5);
    }
    return cause_of(scene, "ranks");
  };
  CHECK(run(120, 1, 600) == "none");
  CHECK(run(650, 60, 60) == "none");
  CHECK(run(120, 20, 600) == "none");
  CHECK(run(120, 0, 295) == "none");
  CHECK(scene.holding("ranks", "spinning_seconds") == 0);
  CHECK(run(120, 0, 305) == "spinning");
  CHECK(scene.holding("ranks", "spinning_seconds") == 600);
  CHECK(scene.holding("ranks", "activity") == word(Activity::Active));
  gpu.erase_if([](Metric id) { return id == metric("memory_activity_percent"); });
  scene.poll();
  CHECK_FALSE(scene.holding("ranks", "spinning_seconds"));
}

}  // namespace
}  // namespace gputally::testing
