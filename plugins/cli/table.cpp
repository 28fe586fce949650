#include "plugins/cli/table.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "plugins/cli/grid.hpp"
#include "plugins/common/encoding/holdings.hpp"

namespace gputally {
namespace {

constexpr Metric kIdle = metric("idle_seconds");
constexpr Metric kDedicated = metric("memory_dedicated_bytes");
constexpr Metric kShared = metric("memory_shared_bytes");
constexpr Metric kUse = metric("utilization_percent");
constexpr Metric kCpu = metric("cpu_cores");

/// A column, and how a row fills it.
struct Cell {
  Grid::Column column;
  std::function<Grid::Cell(const Row&)> fill;
};

Cell label(std::string_view heading, std::string_view name) {
  return {{heading}, [name](const Row& row) { return Grid::Cell{std::string(row.text(name))}; }};
}

Cell dispensable(Cell cell) {
  cell.column.dispensable = true;
  return cell;
}

Tone tone_of(const Row& row, Metric id) {
  const auto value = row.number(id);
  if (id == metric("activity") && value == static_cast<double>(Activity::Active)) return Tone::Good;
  if (id == metric("activity") && value == static_cast<double>(Activity::Idle))
    return Tone::Warning;
  if (id == kIdle && value > 0) return Tone::Warning;
  const bool bad =
      (id == metric("up") && value == 0) || (id == metric("cpu_starved") && value == 1);
  return bad ? Tone::Bad : Tone::Plain;
}

std::string describe(const Row& row, Metric id) {
  const auto value = row.number(id);
  if (!value) return {};
  const MetricInfo& about = info(id);
  if (about.type == Type::State) return std::string(about.words[static_cast<std::size_t>(*value)]);
  if (about.type == Type::Flag) return *value != 0 ? "yes" : "no";
  switch (about.unit) {
    case Unit::Bytes:
      return human_bytes(*value);
    case Unit::Seconds:
      return human_seconds(*value);
    case Unit::Percent:
      return fixed(*value, 0) + "%";
    case Unit::Celsius:
      return fixed(*value, 0) + " C";
    case Unit::Watts:
      return fixed(*value, 0) + " W";
    default:
      return fixed(*value, about.steps == Steps::Whole ? 0 : 2);
  }
}

/// On Windows a process's dedicated figure can grow past the card's size, and its local one cannot.
Metric memory_of(const Row& holding) {
  for (const Metric id : {metric("memory_local_bytes"), kDedicated}) {
    if (holding.number(id)) return id;
  }
  return kShared;
}

Cell field(std::string_view heading, Metric id) {
  const bool words = info(id).type == Type::State || info(id).type == Type::Flag;
  return {{heading, words ? Grid::Align::Left : Grid::Align::Right}, [id](const Row& row) {
            return Grid::Cell{describe(row, id), tone_of(row, id)};
          }};
}

std::string render(const Rows& rows, const std::vector<Cell>& cells, Screen screen) {
  std::vector<Grid::Column> columns;
  columns.reserve(cells.size());
  for (const Cell& cell : cells) columns.push_back(cell.column);
  Grid grid(std::move(columns));
  for (const Row* row : rows) {
    std::vector<Grid::Cell> texts;
    texts.reserve(cells.size());
    for (const Cell& cell : cells) texts.push_back(cell.fill(*row));
    grid.add(std::move(texts));
  }
  return grid.render(screen);
}

/// In the order of their first holding, then other holders, then by CPU.
Rows ordered(const Report& report, Kind kind, const Rows& held, std::string_view key) {
  std::map<std::string_view, std::size_t> places;
  for (const Row* row : held) places.emplace(row->text(key), places.size());
  Rows rows = of_kind(report, kind);
  std::ranges::stable_sort(rows, {}, [&](const Row* row) {
    const auto place = places.find(row->text(key));
    return std::tuple(place != places.end() ? place->second : places.size(),
                      row->number(metric("workload")).value_or(9), -row->number(kCpu).value_or(0));
  });
  return rows;
}

std::string headline(const Rows& held, Screen screen) {
  if (held.empty() || !(held.front()->number(kIdle) > 0)) return {};
  const Row& row = *held.front();
  std::string line = "Longest idle: " + std::string(row.text("owner"));
  if (!row.text("user").empty()) line.append(", user ").append(row.text("user"));
  line.append(", on ").append(row.text("gpu"));
  const std::string memory = describe(row, memory_of(row));
  if (!memory.empty()) line += ", " + memory;
  return wrap(line + ", idle for at least " + describe(row, kIdle), screen.width) + '\n';
}

std::string explain_absence(const Report& report, Screen screen) {
  const bool half_blind = std::ranges::any_of(of_kind(report, Kind::Source), [](const Row* row) {
    return status_of(*row) > Status::Absent;
  });
  std::string text =
      "No GPU was found: `gputally doctor` says what was tried, and --device adds one.";
  if (!of_kind(report, Kind::Device).empty()) text = "No process holds a GPU.";
  if (half_blind)
    text = "No holder of a GPU was seen, but not every source works: try `gputally doctor`.";
  if (of_kind(report, Kind::Owner).empty())
    text += " To see other processes, try --watch-cgroups /";
  return wrap(text, screen.width) + '\n';
}

std::string troubles(const Report& report, Screen screen) {
  std::string out;
  for (const Row* row : of_kind(report, Kind::Source)) {
    if (status_of(*row) == Status::Absent || row->text("reason").empty()) continue;
    std::string text(row->text("source"));
    text.append(": ")
        .append(describe(*row, metric("status")))
        .append(": ")
        .append(row->text("reason"));
    out += wrap(text, screen.width);
  }
  return out;
}

}  // namespace

std::string to_table(const Report& report, Screen screen) {
  const Rows held = holdings(report, Kind::OwnerGpu);
  const Cell owner = label("OWNER", "owner");
  const Cell user = label("USER", "user");
  const Cell framework = dispensable(label("FRAMEWORK", "framework"));
  const Cell workload = field("WORKLOAD", metric("workload"));
  const Cell memory{{"MEMORY", Grid::Align::Right}, [](const Row& row) {
                      const Metric id = memory_of(row);
                      return Grid::Cell{id == kShared ? std::string() : describe(row, id)};
                    }};
  const Cell cpu = field("CPU", kCpu);
  const Cell wait = field("WAIT", metric("runqueue_s"));
  const Cell rss = dispensable(field("RSS", metric("rss_bytes")));

  std::string out = held.empty() ? explain_absence(report, screen) : headline(held, screen);
  out += render(
      of_kind(report, Kind::Device),
      {label("GPU", "gpu"), dispensable(label("MODEL", "model")), field("UP", metric("up")),
       field("USE", kUse), field("MEMORY", kDedicated),
       dispensable(field("OF", metric("memory_total_bytes"))), field("HOLDERS", metric("holders")),
       field("IDLE", kIdle), dispensable(field("TEMP", metric("temperature_celsius"))),
       dispensable(field("POWER", metric("power_watts")))},
      screen);
  out += render(held,
                {label("HOLDER", "owner"), user, label("GPU", "gpu"), memory,
                 dispensable(field("SHARED", kShared)), field("IDLE", kIdle), field("USE", kUse),
                 field("ACTIVITY", metric("activity"))},
                screen);
  out += render(ordered(report, Kind::Owner, held, "owner"),
                {owner, dispensable(user), framework, workload,
                 dispensable(field("PROCS", metric("processes"))), cpu, wait, rss,
                 field("REQ/S", metric("requests_s")), field("STARVED", metric("cpu_starved"))},
                screen);
  out += render(ordered(report, Kind::Process, holdings(report, Kind::ProcessGpu), "pid"),
                {label("PID", "pid"), label("PROGRAM", "comm"), owner, framework, workload, cpu,
                 wait, rss, dispensable(field("THREADS", metric("threads")))},
                screen);
  out += troubles(report, screen);
  if (out.ends_with("\n\n")) out.pop_back();
  return out;
}

}  // namespace gputally
