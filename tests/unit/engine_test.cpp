#include "core/engine/engine.hpp"

#include <atomic>
#include <future>

#include "scene.hpp"

namespace gputally::testing {
namespace {

using namespace std::chrono_literals;

class Scripted : public Source {
 public:
  Scripted(std::string name, std::function<Health()> script)
      : name_(std::move(name)), script_(std::move(script)) {}
  [[nodiscard]] std::string_view name() const override { return name_; }
  Health collect(Snapshot& /*snapshot*/) override { return script_(); }

 private:
  std::string name_;
  std::function<Health()> script_;
};

struct Rig {
  Rig(std::function<Health()> first, std::function<Health()> second, Engine::Timing timing = {}) {
    Sources sources;
    sources.push_back(std::make_unique<Scripted>("first", std::move(first)));
    sources.push_back(std::make_unique<Scripted>("second", std::move(second)));
    engine.emplace(
        std::move(sources), Rules{},
        [this](Severity, std::string_view line) { log.emplace_back(line); }, timing);
  }

  std::optional<double> status(std::string_view source) {
    return value(engine->poll(), Kind::Source, {{"source", source}}, "status");
  }

  std::vector<std::string> log;
  std::optional<Engine> engine;
};

Health fine() {
  return {};
}

TEST_CASE("a source that throws fails alone, and each change is logged once") {
  std::atomic<bool> broken = true;
  Rig rig([&] { return broken ? throw std::runtime_error("it\nbroke") : Health{}; }, fine);
  CHECK(rig.status("first") == word(Status::Failed));
  CHECK(rig.status("second") == word(Status::Ok));
  broken = false;
  CHECK(rig.status("first") == word(Status::Ok));
  CHECK(rig.log == std::vector<std::string>{"first: failed: it?broke", "first: ok"});
}

TEST_CASE("a source that blocks is reported as stalled, and reports go on") {
  std::promise<void> gate;
  Rig rig(fine,
          [opened = gate.get_future().share()] {
            opened.wait();
            return Health{};
          },
          {.patience = 200ms});
  CHECK(rig.status("second") == word(Status::Stalled));
  CHECK(rig.status("second") == word(Status::Stalled));
  gate.set_value();
  while (rig.status("second") != word(Status::Ok)) std::this_thread::sleep_for(1ms);
  CHECK(rig.log.size() == 2);
}

TEST_CASE("the engine samples between the polls of a slow agent") {
  std::promise<void> enough;
  int samples = 0;
  Rig rig(
      [&] {
        if (++samples == 5) enough.set_value();
        return Health{};
      },
      fine, {.longest_gap = 1ms});
  rig.engine->poll();
  CHECK(enough.get_future().wait_for(20s) == std::future_status::ready);
}

TEST_CASE("a input_sink is shown every snapshot once, while the engine samples between polls") {
  Sources sources;
  int samples = 0;
  sources.push_back(std::make_unique<Scripted>("counter", [&] {
    return Health{Status::Ok, std::to_string(++samples)};
  }));
  int seen = 0;
  Engine engine(
      std::move(sources), {}, [](Severity, std::string_view) {}, {.longest_gap = 10us},
      [&](const ReportInput& input) {
        for (const Snapshot& snapshot : input.snapshots) {
          REQUIRE(snapshot.sources.at(0).health.reason == std::to_string(++seen));
        }
      });
  for (int polls = 1; polls <= 200; ++polls) {
    const Report report = engine.poll();
    REQUIRE(report.rows.at(0).text("reason") == std::to_string(seen));
    REQUIRE(seen >= polls);
  }
}

TEST_CASE("a worker runs one job at a time, hands back what it throws, and may be abandoned") {
  const auto gate = std::make_shared<std::promise<void>>();
  const auto done = std::make_shared<std::promise<void>>();
  {
    Worker worker;
    REQUIRE(worker.start([] { throw std::runtime_error("thrown"); }));
    CHECK_THROWS_AS(worker.wait(20s), std::runtime_error);
    REQUIRE(worker.start([opened = gate->get_future().share(), done] {
      opened.wait();
      done->set_value();
    }));
    CHECK(!worker.wait(1ms));
    CHECK(!worker.start([] {}));
  }
  gate->set_value();
  CHECK(done->get_future().wait_for(20s) == std::future_status::ready);
}

}  // namespace
}  // namespace gputally::testing
