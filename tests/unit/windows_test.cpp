#include "scene.hpp"
#include "windows/frame_reader.hpp"

namespace gputally::testing {
namespace {

constexpr Luid kA = 0xA;
constexpr Luid kB = 0xB;

/// A Windows host whose counters a test changes by hand. Frames come a second apart.
struct Desktop {
  void run(std::uint32_t pid, Luid luid, int engine, std::int64_t ticks,
           const std::string& type = "3D") {
    running["pid_" + std::to_string(pid) + "_luid_" + luid_text(luid) + "_phys_0_eng_" +
            std::to_string(engine) + "_engtype_" + type] += ticks;
  }

  void use(std::string_view path, const std::string& instance, std::int64_t bytes) {
    const auto place = std::ranges::find(kCounters, path, &CounterInfo::path) - kCounters.begin();
    frame.items.at(place).push_back({instance, bytes});
  }

  void poll() {
    frame.items[0].clear();
    for (const auto& [name, ticks] : running) frame.items[0].push_back({name, ticks});
    FrameReader::Output output = reader.read(frame, now += Nanos(kSecond));
    remark = output.remark;
    ledger.observe({.time = now, .devices = output.devices, .clients = output.clients});
    report = ledger.report();
  }

  [[nodiscard]] double percent(Kind kind, const Labels& labels = {}) const {
    return value(report, kind, labels, "utilization_percent").value_or(-1);
  }
  [[nodiscard]] double seconds(std::string_view engine) const {
    return *value(report, Kind::GpuEngine, {{"engine", engine}}, "engine_time_seconds");
  }
  [[nodiscard]] std::string gpus() const {
    std::string names;
    for (const Row& row : report.rows) {
      if (row.kind() == Kind::Device) names.append(row.text("gpu")).append(" ");
    }
    return names;
  }

  std::vector<Adapter> adapters{{kA, "Card", 0x10DE, "0000:01:00.0"}};
  int listings = 0;
  FrameReader reader{[this](const std::set<Luid>&) {
    ++listings;
    return adapters;
  }};
  std::map<std::string, std::int64_t> running;
  Frame frame;
  Ledger ledger{{}};
  Nanos now{};
  Report report;
  std::string remark;
};

TEST_CASE("every public instance name parses as listed", "[.samples]") {
  for (auto& row : sample_table("pdh-instances.tsv")) {
    CAPTURE(row["instance"]);
    const auto name = parse_instance_name(row["instance"]);
    REQUIRE(name);
    CHECK(luid_text(*name->luid) == row["luid_high"] + '_' + row["luid_low"]);
    CHECK(name->engine_type.value_or("") == row["engtype"]);
    for (const auto& [column, number] : {std::pair("pid", name->pid),
                                         {"phys", name->phys},
                                         {"eng", name->engine},
                                         {"part", name->part},
                                         {"duplicate", name->duplicate}}) {
      CHECK(number == parse_number<std::uint32_t>(row[column]));
    }
  }
}

TEST_CASE("every token is optional, in any case, and the type is all the rest") {
  const auto name = parse_instance_name("PID_4_LUID_0X1_0Xab_Eng_2_ENGTYPE_Video #A_eng_0#3");
  REQUIRE(name);
  CHECK((name->pid == 4U && name->luid == 0x1000000ABU && name->engine == 2U && !name->phys));
  CHECK((name->engine_type == "Video #A_eng_0" && name->duplicate == 3U));
  CHECK(parse_instance_name("phys_1_part_2")->part == 2U);
  CHECK(parse_instance_name("eng_5_engtype_")->engine_type->empty());
  for (const char* bad : {"", "_Total", "#1", "pid_", "pid_-1", "pid_4294967296", "pid_1_pid_2",
                          "luid_0x1", "luid_1_2"}) {
    CHECK_FALSE(parse_instance_name(bad));
  }
}

TEST_CASE("the load is the busiest engine, and the software adapter's is its own") {
  Desktop desktop;
  desktop.adapters.push_back({kB, "Basic Render Driver", 0x1414, "", true});
  for (int frames = 0; frames < 2; ++frames) {
    desktop.run(10, kA, 0, 3500000);
    desktop.run(20, kA, 0, 4500000);
    desktop.run(20, kA, 1, 3800000, "Video Codec 0");
    desktop.run(20, kA, 2, 100000, "VideoProcessing");
    for (int engine = 0; engine < 25; ++engine) desktop.run(20, kB, engine, 2000000);
    desktop.poll();
  }
  const Labels card{{"gpu", "0000:01:00.0"}};
  CHECK(desktop.percent(Kind::Device, card) == Approx(80));
  CHECK(desktop.percent(Kind::GpuEngine, {{"gpu", "0000:01:00.0"}, {"engine", "1"}}) == Approx(38));
  CHECK(desktop.percent(Kind::ProcessGpu, {{"gpu", "0000:01:00.0"}, {"pid", "20"}}) == Approx(45));
  CHECK(*value(desktop.report, Kind::Device, card, "encoder_percent") == Approx(38));
  CHECK(*value(desktop.report, Kind::Device, card, "decoder_percent") == Approx(38));
  CHECK(value(desktop.report, Kind::Device, {{"luid", luid_text(kB)}}, "software") == 1);
}

TEST_CASE("a raw counter is never shown as a percentage") {
  Desktop desktop;
  desktop.run(1, kA, 0, 21448023900);
  desktop.poll();
  CHECK(desktop.percent(Kind::Device) == -1);
  desktop.run(1, kA, 0, 300000);
  desktop.run(1, kA, 1, 21448023900);
  desktop.poll();
  CHECK(desktop.percent(Kind::Device) == Approx(3));
  CHECK(desktop.seconds("0") == Approx(2144.83239));
}

TEST_CASE("negative and bursty running time") {
  Desktop desktop;
  const auto after = [&](std::int64_t ticks) {
    desktop.run(1, kA, 0, ticks);
    desktop.poll();
    return desktop.percent(Kind::Device);
  };
  after(-4972734464);
  CHECK(after(5000000) == Approx(50));
  CHECK((after(0) == 0 && after(0) == 0));
  CHECK(after(151300000) == 100);
  CHECK(desktop.seconds("0") == Approx(15.63));
}

TEST_CASE("an engine whose time jumps is unknown, and the others are not touched") {
  Desktop desktop;
  const std::int64_t other = GENERATE(0, 2000000);
  desktop.run(1, kA, 0, 10000000);
  desktop.run(1, kA, 1, 0);
  desktop.poll();
  for (const std::int64_t jump : {28700000000, -13800000000}) {
    desktop.run(1, kA, 0, jump);
    desktop.run(1, kA, 1, other);
    desktop.poll();
    CHECK(desktop.percent(Kind::GpuEngine, {{"engine", "0"}}) == -1);
    CHECK(desktop.seconds("0") == 1);
    CHECK(desktop.percent(Kind::GpuEngine, {{"engine", "1"}}) == Approx(other / 100000));
    CHECK(value(desktop.report, Kind::ProcessGpu, {}, "activity") != word(Activity::Idle));
  }
}

TEST_CASE("a driver update brings a new LUID, the same label and no spike") {
  Desktop desktop;
  for (int sample = 1; sample <= 4; ++sample) {
    if (sample == 3) {
      desktop.running.clear();
      desktop.adapters[0].luid = kB;
    }
    desktop.run(1, desktop.adapters[0].luid, 0, sample == 1 ? 9000000000 : 4000000);
    desktop.poll();
    CHECK(desktop.gpus() == "0000:01:00.0 ");
    CHECK(desktop.percent(Kind::Device) == Approx(sample % 2 == 0 ? 40 : -1));
  }
  CHECK(desktop.seconds("0") == Approx(900.8));
  CHECK(desktop.listings == 2);
}

TEST_CASE("identical cards stay apart on every boot, and one card that is listed twice is one") {
  const Luid first = GENERATE(0x10, 0x90);
  Desktop desktop;
  desktop.adapters = {{first + 2, "Same", 0x10DE, "0000:a3:00.0"},
                      {first, "Same", 0x10DE, "0000:a3:00.0"},
                      {first + 1, "Same", 0x10DE, "0000:47:00.0"}};
  desktop.run(1, first, 0, 0);
  desktop.poll();
  CHECK(desktop.gpus() == "0000:47:00.0 0000:a3:00.0 ");
  CHECK(value(desktop.report, Kind::Device, {{"luid", luid_text(first)}}, "holders") == 1);
}

TEST_CASE("an adapter with no name or no instances costs only what is not known of it") {
  Desktop desktop;
  desktop.poll();
  CHECK(contains(desktop.remark, "0000:01:00.0 has no engine counters"));
  desktop.run(1, kB, 0, 0);
  for (int frames = 0; frames < 5; ++frames) desktop.poll();
  CHECK(desktop.percent(Kind::Device, {{"gpu", "0000:01:00.0"}}) == -1);
  CHECK(desktop.percent(Kind::Device, {{"gpu", luid_text(kB)}}) == 0);
  CHECK(contains(desktop.remark, luid_text(kB) + " cannot be identified"));
  CHECK(desktop.listings == 2);
}

TEST_CASE("an adapter's memory is its own counter's, summed over its parts") {
  Desktop desktop;
  const std::string card = "luid_" + luid_text(kA);
  desktop.use(R"(\GPU Process Memory(*)\Dedicated Usage)", "pid_1_" + card + "_phys_0", 14013);
  desktop.use(R"(\GPU Process Memory(*)\Local Usage)", "pid_1_" + card + "_phys_0", 312);
  desktop.use(R"(\GPU Adapter Memory(*)\Dedicated Usage)", card + "_phys_0_part_0", 500);
  desktop.use(R"(\GPU Adapter Memory(*)\Dedicated Usage)", card + "_phys_0_part_1", -7);
  desktop.use(R"(\GPU Adapter Memory(*)\Dedicated Usage)", card + "_phys_1", 400);
  desktop.poll();
  CHECK(value(desktop.report, Kind::Device, {}, "memory_dedicated_bytes") == 900);
  CHECK_FALSE(value(desktop.report, Kind::Device, {}, "memory_local_bytes"));
  CHECK(value(desktop.report, Kind::ProcessGpu, {}, "memory_local_bytes") == 312);
  CHECK(value(desktop.report, Kind::ProcessGpu, {}, "memory_dedicated_bytes") == 14013);
}

}  // namespace
}  // namespace gputally::testing
