#include "plugins/cli/table.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "plugins/cli/field_text.hpp"
#include "plugins/cli/grid.hpp"
#include "plugins/common/encoding/holdings.hpp"

namespace gputally {
namespace {

constexpr auto kNoGpu = static_cast<double>(Workload::NoGpu);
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

std::string headline(const Report& report, const Rows& held, Screen screen) {
  if (held.empty() || !(held.front()->number(metric("idle_seconds")) > 0)) return {};
  const Row& row = *held.front();
  std::string line = "Longest idle: " + std::string(row.text("owner"));
  if (!row.text("user").empty()) line.append(", user ").append(row.text("user"));
  line.append(", on ").append(short_name(report, row.text("gpu")));
  const std::string memory = describe(row, memory_of(row));
  if (!memory.empty()) line += ", " + memory;
  return wrap(line + ", idle for at least " + describe(row, metric("idle_seconds")), screen.width) +
         '\n';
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

/// The evidence for each cause, and the PIDs to end.
std::string findings(const Report& report, const Rows& held, Screen screen) {
  std::string out;
  for (const Row* row : held) {
    if (row->text("leftover_pids").empty()) continue;
    std::string text(row->text("owner"));
    text.append(" has ended, but still holds ").append(short_name(report, row->text("gpu")));
    out += wrap(text.append(": end PID ").append(row->text("leftover_pids")), screen.width);
  }
  for (const Row* row : of_kind(report, Kind::Owner)) {
    if (row->text("evidence").empty() || row->text("limited_by") == word_of(Limit::Unknown))
      continue;
    std::string text(row->text("owner"));
    text.append(": ").append(row->text("limited_by")).append(": ").append(row->text("evidence"));
    out += wrap(text, screen.width);
  }
  return out.empty() ? out : out + '\n';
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

std::string to_table(const Report& report, Screen screen, const TableExtras& extras) {
  const Rows held = holdings(report, Kind::OwnerGpu);
  const Cell owner = label("OWNER", "owner");
  const Cell user = label("USER", "user");
  const Cell framework = dispensable(label("FRAMEWORK", "framework"));
  const Cell workload = field("WORKLOAD", metric("workload"));
  const Cell cpu = field("CORES", kCpu);
  const Cell wait = field("WAITING", metric("runqueue_s"));
  const Cell rss = dispensable(field("RSS", metric("rss_bytes")));

  std::string out = held.empty() ? explain_absence(report, screen) : headline(report, held, screen);
  out += to_gpu_table(report, screen, extras.history);
  out += findings(report, held, screen);
  if (extras.lacks_state && !held.empty()) {
    out +=
        wrap("No agent's state was found, so idle times start with this command.", screen.width) +
        '\n';
  }
  // The CPU's figures are for those who watch more than the holders.
  const Rows processes = ordered(report, Kind::Process, holdings(report, Kind::ProcessGpu), "pid");
  const auto holds_none = [](const Row* row) {
    return row->number(metric("workload")).value_or(kNoGpu) == kNoGpu;
  };
  if (held.empty() || std::ranges::any_of(processes, holds_none)) {
    out += render(ordered(report, Kind::Owner, held, "owner"),
                  {owner, dispensable(user), framework, workload,
                   dispensable(field("PROCS", metric("processes"))), cpu, wait, rss,
                   field("REQ/S", metric("requests_s")), field("STARVED", metric("cpu_starved"))},
                  screen);
    out += render(processes,
                  {label("PID", "pid"), label("PROGRAM", "comm"), owner, framework, workload, cpu,
                   wait, rss, dispensable(field("THREADS", metric("threads")))},
                  screen);
  }
  out += troubles(report, screen);
  if (!extras.warning.empty()) out += wrap(extras.warning, screen.width);
  if (out.ends_with("\n\n")) out.pop_back();
  return out;
}

}  // namespace gputally
