#include "plugins/cli/report.hpp"

#include <cmath>

#include "core/store/summary.hpp"
#include "plugins/cli/grid.hpp"
#include "plugins/cli/slurm.hpp"
#include "plugins/common/encoding/json_text.hpp"
#include "plugins/common/runtime/persistence.hpp"
#include "plugins/common/runtime/program.hpp"

namespace gputally {
namespace {

using store::SummaryLine;
using Lines = std::deque<SummaryLine>;

constexpr std::array<std::string_view, 5> kGroupings{"owner", "user", "namespace", "account",
                                                     "gpu"};
constexpr std::size_t kMostTableLines = 100;

std::string_view key_of(Metric id) {
  std::string_view name = info(id).name;
  strip_suffix(name, "_total");
  return name;
}

void append_total(std::string& out, Metric id, double value) {
  if (info(id).steps == Steps::Whole) return append_number(out, static_cast<std::int64_t>(value));
  append_number(out, std::round(value * 1000) / 1000);
}

void append_json(std::string& out, std::string_view by, const SummaryLine& line) {
  out.append("{\"").append(by).append("\":");
  append_json_string(out, line.key());
  for (const Metric id : store::kReceiptMetrics) {
    const auto total = line.total(id);
    if (total) append_total(out.append(",\"").append(key_of(id)).append("\":"), id, *total);
  }
  if (!line.limited_by().empty())
    append_json_string(out.append(",\"limited_by\":"), line.limited_by());
  out += "}\n";
}

/// A spreadsheet takes text that begins with one of these for a formula, unless `'` comes first.
void append_csv_text(std::string& out, std::string_view text) {
  const bool is_formula = trim(text).find_first_of("=+-@") == 0;
  const bool needs_quotes = text.find_first_of(",;\"") != std::string_view::npos;
  out.append(needs_quotes ? "\"" : "").append(is_formula ? "'" : "");
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out.append(needs_quotes ? "\"" : "");
}

void append_csv(std::string& out, const SummaryLine& line) {
  append_csv_text(out, line.key());
  for (const Metric id : store::kReceiptMetrics) {
    out += ',';
    if (const auto total = line.total(id)) append_total(out, id, *total);
  }
  out.append(",").append(line.limited_by()).append("\n");
}

std::string to_table(const Lines& lines, std::size_t grouping, Screen screen) {
  if (lines.empty())
    return wrap("No owner that fits has held or been allocated a GPU.", screen.width);
  constexpr std::array<std::string_view, 5> kHeadings{"OWNER", "USER", "NAMESPACE", "ACCOUNT",
                                                      "GPU"};
  constexpr auto kRight = Grid::Align::Right;
  Grid grid({{kHeadings.at(grouping)},
             {"ALLOCATED", kRight},
             {"HELD", kRight},
             {"USED", kRight},
             {"WASTED", kRight},
             {"LIMITED BY"},
             {"UNKNOWN", kRight, true},
             {"ENERGY", kRight, true},
             {"PEAK MEMORY", kRight, true}});
  for (std::size_t i = 0; i < std::min(lines.size(), kMostTableLines); ++i) {
    const SummaryLine& line = lines[i];
    const auto time = [&](Metric id) {
      const auto seconds = line.total(id);
      return Grid::Cell{seconds ? human_seconds(*seconds) : ""};
    };
    const auto joules = line.total(metric("energy_joules_total"));
    const auto peak = line.total(metric("memory_peak_bytes"));
    grid.add({{line.key()},
              time(metric("allocated_seconds_total")),
              time(metric("held_seconds_total")),
              time(metric("used_seconds_total")),
              time(metric("wasted_seconds_total")),
              {std::string(line.limited_by())},
              time(metric("unknown_seconds_total")),
              {joules ? fixed(*joules / 3.6e6, 3) + " kWh" : ""},
              {peak ? human_bytes(*peak) : ""}});
  }
  std::string note = "Times are summed over GPUs.";
  if (lines.size() > kMostTableLines) {
    note += " --format csv also has the other " + std::to_string(lines.size() - kMostTableLines) +
            " lines.";
  }
  return grid.render(screen) + wrap(note, screen.width);
}

/// An Epilog asks before any agent has sampled the job's last moments. They count as unknown.
void add_last_moments(const SlurmJob& job, const store::SummaryQuery& query, Lines& lines) {
  if (query.by == store::Grouping::Gpu || query.by == store::Grouping::Namespace) return;
  if (lines.empty()) {
    const bool by_user = query.by == store::Grouping::User;
    lines.emplace_back(query.by == store::Grouping::Owner ? query.owner
                                                          : (by_user ? job.user : job.account));
  }
  constexpr Metric kAllocated = metric("allocated_seconds_total");
  const double missing = to_seconds(job.allocated) - lines.front().total(kAllocated).value_or(0);
  if (missing <= 0) return;
  lines.front().add(kAllocated, missing);
  lines.front().add(metric("unknown_seconds_total"), missing);
}

}  // namespace

void print_report(const Invocation& invocation, const Options& options, Screen screen,
                  const std::function<bool(std::string_view)>& print) {
  const auto& asked = invocation.report;
  const std::string folder = state_dir_of(options);
  if (folder.empty()) {
    throw std::invalid_argument(
        "report: there is no state folder: install the package, or name one with --state-dir");
  }
  const auto grouping =
      static_cast<std::size_t>(std::ranges::find(kGroupings, asked.by) - kGroupings.begin());
  const double since = asked.since_seconds ? to_seconds(unix_now()) - *asked.since_seconds : 0;
  const store::SummaryQuery query{asked.owner, static_cast<std::int64_t>(since * 1000),
                                  static_cast<store::Grouping>(grouping)};
  Lines lines = store::summarize(
      folder, query, [](const std::string& text) { print_diagnostic("", printable(text)); });
  if (std::string_view id = asked.owner; strip_prefix(id, "slurm/") && !asked.since_seconds) {
    if (const auto job = find_slurm_job(options.host_root, std::string(id))) {
      add_last_moments(*job, query, lines);
    }
  }

  std::string out;
  if (asked.format == "table") {
    out = to_table(lines, grouping, screen);
    lines.clear();
  } else if (asked.format == "csv") {
    out = asked.by;
    for (const Metric id : store::kReceiptMetrics) out.append(",").append(key_of(id));
    out += ",limited_by\n";
  }
  constexpr std::size_t kPiece = 65536;
  for (const SummaryLine& line : lines) {
    if (asked.format == "csv") append_csv(out, line);
    if (asked.format == "json") append_json(out, asked.by, line);
    if (out.size() >= kPiece && !print(std::exchange(out, {}))) return;
  }
  print(out);
}

}  // namespace gputally
