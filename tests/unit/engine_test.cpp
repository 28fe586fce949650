#include "core/engine/engine.hpp"

#include <atomic>
#include <future>

#include "scene.hpp"

namespace gputally::testing {
namespace {

using namespace std::chrono_literals;

using Script = std::function<Health()>;

/// Runs two scripts as the readers `first` and `second`.
class Scripted : public Sampler {
 public:
  Scripted(Script first, Script second)
      : first_{{std::move(first)}}, second_{{std::move(second)}} {}

  Snapshot sample(SourceLog& log) override {
    run_reader(log, first_);
    return {.time = run_reader(log, second_).at};
  }

 private:
  struct Reader {
    Script script;
    [[nodiscard]] Read<int> read() const { return {.health = script()}; }
  };
  struct First : Reader {
    static constexpr std::string_view kSource = "first";
  } first_;
  struct Second : Reader {
    static constexpr std::string_view kSource = "second";
  } second_;
};

struct Rig {
  Rig(Script first, Script second, Engine::Timing timing = {}) {
    engine.emplace(
        std::make_unique<Scripted>(std::move(first), std::move(second)), Rules{},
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
          {.patience = 1s});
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

TEST_CASE("a sink is given every snapshot once, while the engine samples between polls") {
  int samples = 0;
  const auto count = [&] { return Health{Status::Ok, Cause::None, std::to_string(++samples)}; };
  int seen = 0;
  Engine engine(
      std::make_unique<Scripted>(count, fine), {}, [](Severity, std::string_view) {},
      {.longest_gap = 10us},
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

TEST_CASE("a report comes only once its state is saved") {
  std::atomic<int> saves = 0;
  const auto save = [&](const Checkpoint&, const std::vector<OwnerAccount>&) {
    std::this_thread::sleep_for(1ms);
    return LogLines{{Severity::Info, std::to_string(++saves)}};
  };
  std::string last_line;
  Engine engine(std::make_unique<Scripted>(fine, fine), {},
                [&](Severity, std::string_view line) { last_line = line; },
                {.longest_gap = 10us, .save_patience = 20s}, {}, {.save = save});
  for (int polls = 1; polls <= 20; ++polls) {
    engine.poll();
    REQUIRE((saves == polls && last_line == std::to_string(polls)));
  }
}

TEST_CASE("a save that hangs holds up no report and no sample, and is not piled upon") {
  std::atomic<int> samples = 0;
  std::atomic<int> saves = 0;
  std::atomic<int> allowed = 0;
  const auto wait_until = [](const auto& condition) {
    while (!condition()) std::this_thread::sleep_for(1ms);
  };
  const auto save = [&](const Checkpoint&, const std::vector<OwnerAccount>&) {
    wait_until([&, number = ++saves] { return number <= allowed; });
    return LogLines{};
  };
  const auto count = [&] {
    ++samples;
    return Health{};
  };
  Engine engine(std::make_unique<Scripted>(count, fine), {}, [](Severity, std::string_view) {},
                {.longest_gap = 1ms, .save_patience = 1ms}, {}, {.save = save});
  // Each of the engine's two threads hangs twice.
  for (int hangs = 1; hangs <= 4; ++hangs) {
    wait_until([&] { return !engine.poll().rows.empty() && saves == hangs; });
    for (int polls = 0; polls < 5; ++polls) {
      REQUIRE(value(engine.poll(), Kind::Source, {{"source", "second"}}, "status") ==
              word(Status::Ok));
    }
    wait_until([&, before = samples.load()] { return samples > before + 5; });
    REQUIRE(saves == hangs);
    allowed = hangs;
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

TEST_CASE("work that misses its deadline is answered at the next call, and is never piled upon") {
  DeadlineWorker<int> worker;
  std::promise<void> gate;
  CHECK(worker.run(20s, [] { return 1; }).answer == 1);
  CHECK_FALSE(worker
                  .run(1ms,
                       [opened = gate.get_future().share()] {
                         opened.wait();
                         return 2;
                       })
                  .answer);
  CHECK_FALSE(worker.run(1ms, [] { return 3; }).answer);
  gate.set_value();
  while (worker.busy()) std::this_thread::sleep_for(1ms);
  CHECK(worker.run(20s, [] { return 4; }).answer == 2);
  CHECK(worker.run(20s, [] { return 5; }).answer == 5);
}

}  // namespace
}  // namespace gputally::testing
