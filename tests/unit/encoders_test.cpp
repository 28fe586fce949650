#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "plugins/cli/json_lines.hpp"
#include "plugins/cli/table.hpp"
#include "plugins/collectd/values.hpp"
#include "plugins/netdata/chart_encoder.hpp"
#include "plugins/telegraf/line_protocol.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

Row owner_row(std::string_view name) {
  Row row(Kind::Owner);
  row.label("owner", name).label("user", name).set_raw(metric("threads"), 3);
  return row;
}

Row holding_row(std::string_view owner, std::int64_t idle_seconds) {
  Row row(Kind::OwnerGpu);
  row.label("owner", owner).label("user", "user1").label("gpu", "0000:03:00.0");
  row.set_state(metric("activity"), Activity::Idle);
  row.set_raw(metric("idle_seconds"), idle_seconds * 1000000000);
  row.set_raw(metric("memory_dedicated_bytes"), std::int64_t{3} << 29U);
  row.set_raw(metric("held_seconds_total"), 1500000000);
  return row;
}

/// Owners with distinct names, made of the pieces that break protocols.
Report hostile_report(unsigned seed) {
  const std::vector<std::string> pieces{"a",
                                        "A",
                                        "_",
                                        "/",
                                        "\\",
                                        " ",
                                        ",",
                                        "=",
                                        "'",
                                        "\"",
                                        "\n",
                                        "\r",
                                        "\t",
                                        std::string(1, '\0'),
                                        "\xff",
                                        "\xe8\xa1",
                                        "\xe8\xa1\x8c",
                                        "\xed\xa0\x80",
                                        "\xc0\xaf",
                                        "\xf0\x9f\x98\x80",
                                        "\x1b[",
                                        "#",
                                        std::string(130, 'x'),
                                        std::string(509, 'y')};
  std::mt19937 random(seed);
  Report report{.unix_ms = 1};
  for (std::set<std::string> seen; report.rows.size() < 30;) {
    std::string name;
    for (auto count = 1 + random() % 4; count > 0; --count)
      name += pieces[random() % pieces.size()];
    Row row = owner_row(name);
    if (seen.emplace(row.text("owner")).second) report.rows.push_back(std::move(row));
  }
  return report;
}

/// Splits at each `separator` that no backslash escapes, as InfluxDB's and Telegraf's parsers do.
std::vector<std::string> split_escaped(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == separator) {
      parts.emplace_back();
      continue;
    }
    if (text[i] == '\\') parts.back() += text[i++];
    parts.back() += text.at(i);
  }
  return parts;
}

bool is_clean_utf8(const std::string& text) {
  return nlohmann::json::parse(nlohmann::json(text).dump()) == text &&
         std::ranges::none_of(text, [](char c) { return c >= 0 && c < ' ' && c != '\n'; });
}

/// Follows the protocol as Netdata does, and gives the first line that would make it stop the
/// plugin.
class NetdataParser {
 public:
  std::string fault_in(const std::string& text) {
    for (const std::string_view line : split(text, '\n')) {
      if (!accepts(line)) return std::string(line);
    }
    return {};
  }

  std::map<std::string, std::set<std::string>> charts;

 private:
  bool accepts(std::string_view line) {
    if (line.size() > 1500 || line.find_first_of("\\\"") != std::string_view::npos) return false;
    const auto quotes = std::ranges::count(line, '\'');
    const std::string_view keyword = take_word(line);
    const std::string id(take_word(line));
    if (keyword == "CHART") {
      chart_ = id;
      charts[id];
      if (contains(line, "'obsolete'")) charts.erase(id);
      return id.size() < 200 && quotes == 16 &&
             id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
    }
    if (keyword == "BEGIN") return charts.contains(chart_ = id);
    if (keyword == "DIMENSION") charts.at(chart_).insert(id);
    if (keyword == "SET") return charts.at(chart_).contains(id);
    if (keyword == "CLABEL") return quotes == 4 && line.ends_with("' 1");
    return keyword == "DIMENSION" || keyword == "CLABEL_COMMIT" || keyword == "END";
  }

  std::string chart_;
};

TEST_CASE("whatever bytes a name has, every protocol keeps it as text, and apart from others") {
  ChartEncoder encoder(1);
  NetdataParser netdata;
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const Report report = hostile_report(seed);
    const std::string json = to_json_lines(report);
    const std::string influx = to_line_protocol(report);
    const std::string charts = encoder.encode(report);
    for (const std::string& text : {json, influx, charts, to_table(report, {80})}) {
      REQUIRE(is_clean_utf8(text));
    }
    REQUIRE(netdata.fault_in(charts).empty());
    REQUIRE(netdata.charts.size() >= report.rows.size());

    const auto objects = split(json, '\n');
    const auto lines = split(influx, '\n');
    const auto values = to_collectd_values(report);
    REQUIRE((objects.size() == 30 && lines.size() == 30 && values.size() == 30));
    for (std::size_t i = 0; i < lines.size(); ++i) {
      REQUIRE(nlohmann::json::parse(objects[i])["owner"].get<std::string>() ==
              report.rows[i].text("owner"));
      const auto parts = split_escaped(lines[i], ' ');
      REQUIRE((parts.size() == 3 && parts[1] == "threads=3i"));
      const auto tags = split_escaped(parts[0], ',');
      REQUIRE((tags.size() == 3 && split_escaped(tags[1], '=').size() == 2));
      const std::string& instance = values[i].plugin_instance;
      REQUIRE(instance.size() <= 127);
      REQUIRE(std::ranges::all_of(instance, [](char c) {
        return c > 0 && (std::isalnum(c) != 0 || contains("_.-", {&c, 1}));
      }));
    }
  }
}

TEST_CASE("a character that is cut short, or would be, does not get through") {
  CHECK(printable("ab\xe8\xa1") == "ab??");
  CHECK(printable("\xe8\xa1\x8c\xc2\x9b\x7f") == "\xe8\xa1\x8c???");
  CHECK(truncate_utf8("a\xe8\xa1\x8c", 3) == "a");
}

TEST_CASE("one row in each protocol") {
  const Report report{1700000000123, {holding_row("ml/train 0", 90)}};
  CHECK(
      to_json_lines(report) ==
      R"({"kind":"owner_gpu","unix_ms":1700000000123,"owner":"ml/train 0","user":"user1","gpu":"0000:03:00.0",)"
      R"("activity":"idle","idle_seconds":90.0,"memory_dedicated_bytes":1610612736,"held_seconds_total":1.5})"
      "\n");
  CHECK(to_line_protocol(report) ==
        "gputally_owner_gpu,owner=ml/train\\ 0,user=user1,gpu=0000:03:00.0 "
        "activity_active=0i,activity_idle=1i,"
        "activity_unknown=0i,idle_seconds=90.0,memory_dedicated_bytes=1610612736i,held_seconds_"
        "total=1.5 "
        "1700000000123000000\n");

  const CollectdValue held = to_collectd_values({1, {holding_row("ml/train", 90)}}).back();
  CHECK(held.plugin_instance == "owner_gpu-ml_train-0000_03_00.0");
  CHECK(held.type == "total_time_in_ms");
  CHECK(std::get<std::int64_t>(held.value) == 1500);
  CHECK(to_collectd_values({1, {owner_row("a_b")}}).front().plugin_instance ==
        "owner-a_b-c5b38b2bcdb8");

  const std::string charts = ChartEncoder(5, {}, Titles::WithSubject).encode(report);
  CHECK(contains(charts,
                 "'Unbroken idle time: ml/train 0 on 0000:03:00.0' "
                 "'seconds' 'GPU holders' 'gputally.owner_gpu_idle' line 70100 5 '' "
                 "'gputally.plugin' 'owner_gpu'\n"
                 "CLABEL 'owner' 'ml/train 0' 1\n"));
  CHECK(contains(charts, "DIMENSION idle_seconds '' absolute 1 1000000 ''\n"));
  CHECK(contains(charts, "SET idle_seconds = 90000000\n"));
  CHECK(contains(charts, "DIMENSION held_seconds_total '' incremental 1 1000000 ''\n"));
}

TEST_CASE("a context has one title, unless Netdata draws each instance's chart") {
  const Report report{1, {holding_row("a", 1), holding_row("b", 1)}};
  const std::string charts = ChartEncoder(1).encode(report);
  CHECK(contains(charts, "'Unbroken idle time' 'seconds'"));
  CHECK_FALSE(contains(charts, "time: "));
  CHECK(titles_for("v1.37.1") == Titles::WithSubject);
  for (const char* version : {"v1.47.5", "v2.8.0-31-nightly", "v1.", ""}) {
    CHECK(titles_for(version) == Titles::Shared);
  }
}

using Words = std::vector<std::string>;

TEST_CASE("every agent gets the series that the patterns choose, and no others") {
  const Report report{1, {holding_row("a", 90), owner_row("a")}};
  const auto chosen = [&](const Words& patterns) {
    const MetricSelection selection(patterns);
    const std::string lines = to_line_protocol(report, selection);
    const std::string charts = ChartEncoder(1, selection).encode(report);
    CHECK(NetdataParser().fault_in(charts).empty());
    Words names;
    for (const CollectdValue& value : to_collectd_values(report, selection)) {
      names.push_back(value.type_instance);
      CHECK(contains(lines, value.type_instance + '='));
      CHECK(contains(charts, "SET " + value.type_instance + " = "));
    }
    std::size_t fields = 0;
    for (const std::string_view line : split(lines, '\n')) {
      fields += split(split(line, ' ').at(1), ',').size();
    }
    CHECK(fields == names.size());
    const auto is_value = [](std::string_view line) { return line.starts_with("SET "); };
    CHECK(static_cast<std::size_t>(std::ranges::count_if(split(charts, '\n'), is_value)) ==
          names.size());
    CHECK_FALSE(contains(charts, "obsolete"));
    return names;
  };
  CHECK(chosen({}).size() == 7);
  CHECK(chosen({"*"}).size() == 7);
  CHECK(chosen({"owner.*"}) == Words{"threads"});
  CHECK(chosen({"!owner_gpu.*"}) == Words{"threads"});
  CHECK(chosen({"*.*_sec*s"}) == Words{"idle_seconds"});
  CHECK(chosen({"owner_gpu.activity_idle", "owner.threads"}) == Words{"activity_idle", "threads"});
  CHECK(chosen({"!*.activity_idle", "owner_gpu.activity"}) ==
        Words{"activity_active", "activity_unknown"});
  CHECK(chosen({"device.*"}).empty());
}

TEST_CASE("collectd's identifiers have the chosen labels, however long the owner") {
  const Words labels{"user", "namespace"};
  const auto instance = [&](const Row& row) {
    return to_collectd_values({1, {row}}, {}, labels).front().plugin_instance;
  };
  CHECK(instance(holding_row("slurm/7", 1)) == "owner_gpu-user_user1--slurm_7-0000_03_00.0");
  const std::string long_one =
      instance(holding_row(std::string(300, 'x'), 1).label("namespace", "ml"));
  CHECK((long_one.size() == 127 && long_one.starts_with("owner_gpu-user_user1-namespace_ml--x")));

  Row forged(Kind::Owner);
  forged.label("owner", "user/b--c").set_raw(metric("threads"), 1);
  CHECK_FALSE(contains(instance(forged), "-user_"));
  CHECK(instance(owner_row("a-b")) == "owner-user_a-b--a-b");
  for (const char* user : {"a--b", "a-", "a-namespace_b"}) {
    CHECK(instance(owner_row(user)).starts_with("owner-user_a."));
  }

  for (unsigned seed = 0; seed < 20; ++seed) {
    std::set<std::string> users;
    for (const CollectdValue& value : to_collectd_values(hostile_report(seed), {}, labels)) {
      REQUIRE(value.plugin_instance.size() <= 127);
      users.insert(value.plugin_instance.substr(0, value.plugin_instance.find("--")));
    }
    REQUIRE(users.size() == 30);
  }
}

TEST_CASE("Netdata hears of a dimension before its value, and of a chart's end") {
  ChartEncoder encoder(1);
  NetdataParser netdata;
  CHECK(encoder.encode({}) == "\n");
  Report report{1, {owner_row("o")}};
  CHECK(netdata.fault_in(encoder.encode(report)).empty());
  CHECK_FALSE(contains(encoder.encode(report), "CHART"));
  report.rows[0].set_raw(metric("processes"), 1);
  CHECK(netdata.fault_in(encoder.encode(report)).empty());
  for (int i = 0; i < 3; ++i) CHECK(netdata.fault_in(encoder.encode({})).empty());
  CHECK(netdata.charts.empty());
  CHECK(netdata.fault_in(encoder.encode(report)).empty());
  CHECK(netdata.charts.size() == 1);
}

TEST_CASE("every chart that the catalogue names exists") {
  for (const MetricInfo& about : catalogue::kMetrics) {
    CAPTURE(about.name);
    CHECK((about.chart.empty() || std::ranges::count(charts(), about.chart, &ChartInfo::id) == 1));
  }
}

TEST_CASE("the table leads with the longest idle holder, and fits its width") {
  const Report report{1,
                      {holding_row("brief", 5), holding_row(std::string(70, 'x'), 60),
                       holding_row("ml/train", 7500)}};
  const std::string table = to_table(report, {80});
  const auto lines = split(table, '\n');
  CHECK(lines[0] ==
        "Longest idle: ml/train, user user1, on 0000:03:00.0, 1.5 GiB, idle for at least");
  CHECK(lines[1] == "2h05m");
  CHECK(lines[3].starts_with("0000:03:00.0 "));
  CHECK(lines[4].starts_with("  ml/train "));
  CHECK(lines[5].ends_with("x~  user1  idle     1.5 GiB     1m00s"));
  for (std::size_t width = 2; width < 130; ++width) {
    const std::string narrow = to_table(report, {width});
    for (const std::string_view line : split(narrow, '\n')) REQUIRE(line.size() <= width);
  }
  CHECK(columns_of("a\xE8\xA1\x8C\xC3\xA4") == 4);
  CHECK(shorten("\xE8\xA1\x8C\xE5\x88\x97z", 4) == "\xE8\xA1\x8C~");
  CHECK(contains(to_table({}, {}), "--watch-cgroups"));
}

}  // namespace
}  // namespace gputally::testing
