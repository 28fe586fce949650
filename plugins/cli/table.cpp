#include "plugins/cli/table.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "plugins/cli/grid.hpp"

namespace gputally {
namespace {

using Rows = std::vector<const Row*>;

constexpr Metric kIdle = metric("idle_seconds");
constexpr Metric kDedicated = metric("memory_dedicated_bytes");
constexpr Metric kShared = metric("memory_shared_bytes");
constexpr Metric kUse = metric("utilization_percent");
constexpr Metric kCpu = metric("cpu_cores");

/// A column, and how a row fills it.
struct Cell {
  Grid::Column column;
  std::function<std::string(const Row&)> text;
};

Cell label(std::string_view heading, std::string_view name) {
  return {{heading}, [name](const Row& row) { return std::string(row.text(name)); }};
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
  return {{heading, words ? Grid::Align::Left : Grid::Align::Right},
          [id](const Row& row) { return describe(row, id); }};
}

std::string render(const Rows& rows, const std::vector<Cell>& cells, std::size_t width) {
  std::vector<Grid::Column> columns;
  columns.reserve(cells.size());
  for (const Cell& cell : cells) columns.push_back(cell.column);
  Grid grid(std::move(columns));
  for (const Row* row : rows) {
    std::vector<std::string> texts;
    texts.reserve(cells.size());
    for (const Cell& cell : cells) texts.push_back(cell.text(*row));
    grid.add(std::move(texts));
  }
  return grid.render(width);
}

Rows of_kind(const Report& report, Kind kind) {
  Rows rows;
  for (const Row& row : report.rows) {
    if (row.kind() == kind) rows.push_back(&row);
  }
  return rows;
}

/// The longest idle first, and among equals the one that holds the most.
Rows holdings(const Report& report, Kind kind) {
  Rows rows = of_kind(report, kind);
  std::erase_if(rows, [](const Row* row) { return !row->number(metric("activity")); });
  std::ranges::stable_sort(rows, std::greater(), [](const Row* row) {
    return std::tuple(row->number(kIdle), row->number(kDedicated));
  });
  return rows;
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

std::string headline(const Rows& held) {
  if (held.empty() || !(held.front()->number(kIdle) > 0)) return {};
  const Row& row = *held.front();
  std::string line = "Longest idle: " + std::string(row.text("owner"));
  if (!row.text("user").empty()) line.append(", user ").append(row.text("user"));
  line.append(", on ").append(row.text("gpu"));
  const std::string memory = describe(row, memory_of(row));
  if (!memory.empty()) line += ", " + memory;
  return line + ", idle for at least " + describe(row, kIdle) + "\n\n";
}

std::string explain_absence(const Report& report) {
  std::string out =
      of_kind(report, Kind::Device).empty() ? "No GPU was found." : "No process holds a GPU.";
  if (of_kind(report, Kind::Owner).empty()) out += " To see other processes, try --watch-cgroups /";
  return out + "\n\n";
}

std::string troubles(const Report& report) {
  std::string out;
  for (const Row* row : of_kind(report, Kind::Source)) {
    const auto status = static_cast<Status>(row->number(metric("status")).value_or(0));
    if (status == Status::Absent || row->text("reason").empty()) continue;
    out.append(row->text("source")).append(": ").append(describe(*row, metric("status")));
    out.append(": ").append(row->text("reason")).append("\n");
  }
  return out;
}

}  // namespace

std::string to_table(const Report& report, std::size_t width) {
  const Rows held = holdings(report, Kind::OwnerGpu);
  const Cell owner = label("OWNER", "owner");
  const Cell user = label("USER", "user");
  const Cell framework = label("FRAMEWORK", "framework");
  const Cell workload = field("WORKLOAD", metric("workload"));
  const Cell memory{{"MEMORY", Grid::Align::Right}, [](const Row& row) {
                      return memory_of(row) == kShared ? std::string()
                                                       : describe(row, memory_of(row));
                    }};
  const Cell cpu = field("CPU", kCpu);
  const Cell wait = field("WAIT", metric("runqueue_s"));
  const Cell rss = field("RSS", metric("rss_bytes"));

  std::string out = held.empty() ? explain_absence(report) : headline(held);
  out += render(
      of_kind(report, Kind::Device),
      {label("GPU", "gpu"), label("MODEL", "model"), field("UP", metric("up")), field("USE", kUse),
       field("MEMORY", kDedicated), field("OF", metric("memory_total_bytes")),
       field("HOLDERS", metric("holders")), field("IDLE", kIdle),
       field("TEMP", metric("temperature_celsius")), field("POWER", metric("power_watts"))},
      width);
  out +=
      render(held,
             {label("HOLDER", "owner"), user, label("GPU", "gpu"), memory, field("SHARED", kShared),
              field("IDLE", kIdle), field("USE", kUse), field("ACTIVITY", metric("activity"))},
             width);
  out +=
      render(ordered(report, Kind::Owner, held, "owner"),
             {owner, user, framework, workload, field("PROCS", metric("processes")), cpu, wait, rss,
              field("REQ/S", metric("requests_s")), field("STARVED", metric("cpu_starved"))},
             width);
  out += render(ordered(report, Kind::Process, holdings(report, Kind::ProcessGpu), "pid"),
                {label("PID", "pid"), label("PROGRAM", "comm"), owner, framework, workload, cpu,
                 wait, rss, field("THREADS", metric("threads"))},
                width);
  out += troubles(report);
  if (out.ends_with("\n\n")) out.pop_back();
  return out;
}

}  // namespace gputally
