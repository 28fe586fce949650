#include <map>
#include <random>

#include "core/linux/host/proc_parsers.hpp"
#include "core/linux/tasks/thread_totals.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

TEST_CASE("a name in stat ends at the last bracket") {
  const auto stat =
      parse_stat("7 (a) Z 1\n(b) S 1 1 1 0 -1 64 0 0 0 0 30 12 9 9 20 0 3 0 555 4096 25 0\n");
  REQUIRE(stat);
  CHECK(stat->comm == "a) Z 1\n(b");
  CHECK((!stat->zombie && !stat->kernel_thread));
  CHECK((stat->cpu_ticks == 42 && stat->threads == 3 && stat->start_ticks == 555 &&
         stat->rss_pages == 25));
  CHECK_FALSE(parse_stat("7 (a) S 1 1 1 0 -1 64 0 0"));
  CHECK_FALSE(parse_stat(")("));
}

TEST_CASE("a run delay that the kernel does not count is absent, not 0") {
  CHECK(parse_run_delay("500 0 3\n") == 0);
  CHECK_FALSE(parse_run_delay("0 0 0\n"));
}

TEST_CASE("net/dev is summed over interfaces, or not at all") {
  const std::string text =
      "Inter-| Receive\n face |bytes\n  lo: 1 0 0 0 0 0 0 0 2 0\neth0:30 0 0 0 0 0 0 0 40 0\n";
  CHECK((parse_net_dev(text)->received == 31 && parse_net_dev(text)->sent == 42));
  CHECK_FALSE(parse_net_dev(text + "eth1: 5 0 0"));
}

TEST_CASE("only character devices have their majors looked up") {
  const std::string_view text = "Character devices:\n508 nvidia-uvm\n\nBlock devices:\n9 kfd\n";
  CHECK(parse_device_number(text, "nvidia-uvm") == 508U);
  CHECK_FALSE(parse_device_number(text, "kfd"));
}

TEST_CASE("a thread counts once, however often and in whatever order it is reported") {
  ThreadTotals totals;
  Nanos now{};
  const auto report = [&](ThreadKey key, std::int64_t cpu, std::optional<std::int64_t> released,
                          bool leads = false) {
    auto& thread = totals.thread(key, leads, now);
    totals.update(thread, {cpu});
    if (released) totals.list(thread, {*released}, now);
  };
  const auto total = [&] {
    Readings readings;
    totals.finish(now++, readings);
    return readings.get(metric("cpu_seconds_total"));
  };
  report({1, 10}, 100, 1000, true);
  report({2, 20}, 50, 1000);
  CHECK(total() == 1150);
  // Thread 2 is listed, then released during the pass, and its exit comes out of order.
  report({2, 20}, 70, 1000);
  report({1, 10}, 100, 1070, true);
  report({2, 20}, 60, {});
  CHECK(total() == 1170);
  // Its place is taken by a new thread, which then execs.
  report({2, 30}, 5, {});
  CHECK(total() == 1175);
  report({2, 10}, 6, {}, true);
  CHECK(total() == 1176);
}

TEST_CASE("a thread's last growth counts once, though the kernel's sum has it before its report") {
  ThreadTotals totals;
  Readings readings;
  const auto poll = [&](Nanos now, std::int64_t released) {
    auto& leader = totals.thread({1, 10}, true, now);
    totals.update(leader, {100});
    totals.list(leader, {released}, now);
    totals.finish(now, readings);
  };
  poll(Nanos{1}, 0);
  auto& exiting = totals.thread({2, 20}, false, Nanos{2});
  totals.update(exiting, {50});
  exiting.owes_last_report = true;
  poll(Nanos{2}, 58);
  totals.update(totals.thread({2, 20}, false, Nanos{3}), {58});
  totals.erase({2, 20});
  poll(Nanos{3}, 58);
  CHECK(readings.get(metric("cpu_seconds_total")) == 158);
}

TEST_CASE("readings stay in order, and whole, however many there are") {
  std::mt19937 random(7);
  Readings readings;
  std::map<Metric, std::int64_t> expected;
  for (std::int64_t step = 0; step < 3000; ++step) {
    const auto id = static_cast<Metric>(random() % 24);
    if (step % 500 == 0) {
      readings.clear();
      expected.clear();
    } else if (random() % 3 == 0) {
      readings.erase_if([&](Metric one) { return one == id; });
      expected.erase(id);
    } else {
      readings.set(id, expected[id] = step);
    }
    std::vector<std::pair<const Metric, std::int64_t>> found;
    for (const auto& [one, value] : Readings(readings)) found.emplace_back(one, value);
    REQUIRE(std::ranges::equal(found, expected));
  }
}

}  // namespace
}  // namespace gputally::testing
