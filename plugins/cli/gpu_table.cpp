#include "plugins/cli/gpu_table.hpp"

#include <array>
#include <cmath>

#include "core/support/text.hpp"
#include "plugins/cli/field_text.hpp"
#include "plugins/cli/grid.hpp"
#include "plugins/common/encoding/holdings.hpp"

namespace gputally {
namespace {

constexpr Metric kIdle = metric("idle_seconds");
constexpr Metric kUse = metric("utilization_percent");
constexpr Metric kActivity = metric("activity");
constexpr std::size_t kHistoryLength = 12;

Grid::Cell cell_of(const Row& row, Metric id) {
  return {describe(row, id), tone_of(row, id)};
}

/// A free GPU is nobody's, and a wasted one is somebody's and idle.
Grid::Cell state_of_gpu(const Row& device, bool has_owners) {
  if (device.number(metric("up")) == 0) return {"lost", Tone::Bad};
  const auto idle = device.number(kIdle);
  if (idle == 0 && device.number(kUse) != 0) return {"busy", Tone::Good};
  if (!has_owners && device.number(metric("holders")) == 0) return {"free"};
  if (has_owners && idle) return {"wasted", Tone::Warning};
  return {idle ? "idle" : "unknown"};
}

Grid::Cell state_of_holding(const Row& holding) {
  const auto tenure = holding.number(metric("tenure"));
  if (tenure.value_or(0) == static_cast<double>(Tenure::Open)) return cell_of(holding, kActivity);
  const bool is_leftover = tenure == static_cast<double>(Tenure::Leftover);
  return {describe(holding, metric("tenure")), is_leftover ? Tone::Bad : Tone::Warning};
}

/// A GPU's model, temperature and power, as far as they are known.
std::string notes_on(const Row& device) {
  std::string_view model = device.text("model");
  strip_prefix(model, "NVIDIA ");
  std::string notes(model);
  for (const Metric id : {metric("power_watts"), metric("temperature_celsius")}) {
    if (device.number(id)) notes += (notes.empty() ? "" : ", ") + describe(device, id);
  }
  return notes;
}

void add_gpu(const Row& device, const Report& report, bool has_owners, std::string bars,
             Grid& grid) {
  grid.add({{short_name(report, device.text("gpu")), Tone::Strong},
            {" "},
            state_of_gpu(device, has_owners),
            cell_of(device, memory_of(device)),
            cell_of(device, kUse),
            {describe(device, kIdle)},
            {bars.empty() ? " " : std::move(bars)},
            cell_of(device, metric("memory_total_bytes")),
            {notes_on(device)}});
}

void add_process(const Row& process, const Row& holding, Grid& grid) {
  // Where the state has only the owner's clock, that holds for each of its processes too.
  const bool is_owners_longer =
      process.number(kIdle) && holding.number(kIdle) > process.number(kIdle);
  grid.add({{"    " + std::string(process.text("pid")) + ' ' + std::string(process.text("comm"))},
            {" "},
            cell_of(process, kActivity),
            cell_of(process, memory_of(process)),
            cell_of(process, kUse),
            cell_of(is_owners_longer ? holding : process, kIdle),
            {" "},
            {" "},
            {" "}});
}

}  // namespace

void UseHistory::add(const Report& report) {
  for (const Row* device : of_kind(report, Kind::Device)) {
    auto& percents = percents_[std::string(device->text("gpu"))];
    percents.push_back(device->number(kUse));
    if (percents.size() > kHistoryLength) percents.pop_front();
  }
}

std::string UseHistory::bars(std::string_view gpu) const {
  constexpr std::array kBars{"_",      "\u2581", "\u2582", "\u2583", "\u2584",
                             "\u2585", "\u2586", "\u2587", "\u2588"};
  const auto found = percents_.find(gpu);
  if (found == percents_.end()) return {};
  std::string bars;
  for (const std::optional<double>& percent : found->second) {
    const double height = std::ceil(std::clamp(percent.value_or(0), 0.0, 100.0) / 100 * 8);
    bars += percent ? kBars.at(static_cast<std::size_t>(height)) : "?";
  }
  return bars;
}

std::string short_name(const Report& report, std::string_view gpu) {
  for (const Row* device : of_kind(report, Kind::Device)) {
    if (device->text("gpu") == gpu && !device->text("node").empty())
      return std::string(device->text("node"));
  }
  return std::string(gpu);
}

std::string to_gpu_table(const Report& report, Screen screen, const UseHistory& history) {
  constexpr auto kLeft = Grid::Align::Left;
  constexpr auto kRight = Grid::Align::Right;
  Grid grid({{"GPU, OWNER, PID"},
             {"USER"},
             {"STATE"},
             {"MEMORY", kRight},
             {"USE", kRight},
             {"IDLE FOR", kRight},
             {history.empty() ? "CAUSE" : "HISTORY, CAUSE"},
             {"CAPACITY", kRight, true},
             {"MODEL", kLeft, true}});
  auto causes = causes_by_owner(report);
  std::map<std::string_view, Rows> owners;
  for (const Row* row : holdings(report, Kind::OwnerGpu)) owners[row->text("gpu")].push_back(row);
  std::map<std::pair<std::string_view, std::string_view>, Rows> processes;
  for (const Row* row : holdings(report, Kind::ProcessGpu)) {
    processes[{row->text("gpu"), row->text("owner")}].push_back(row);
  }
  const auto add_owners = [&](std::string_view gpu) {
    for (const Row* holding : owners[gpu]) {
      const std::string_view owner = holding->text("owner");
      const bool is_held =
          holding->number(metric("tenure")) != static_cast<double>(Tenure::Unopened);
      const bool has_cause = is_held && causes[owner] != word_of(Limit::None);
      grid.add({{"  " + std::string(owner)},
                {std::string(holding->text("user"))},
                state_of_holding(*holding),
                cell_of(*holding, memory_of(*holding)),
                cell_of(*holding, kUse),
                cell_of(*holding, kIdle),
                {has_cause ? std::string(causes[owner]) : ""},
                {" "},
                {" "}});
      for (const Row* process : processes[{gpu, owner}]) add_process(*process, *holding, grid);
    }
    owners.erase(gpu);
  };

  Rows devices = of_kind(report, Kind::Device);
  std::ranges::stable_sort(devices, {}, [](const Row* row) {
    return std::pair(row->text("node").size(), row->text("node"));
  });
  for (const Row* device : devices) {
    const std::string_view gpu = device->text("gpu");
    add_gpu(*device, report, !owners[gpu].empty(), history.bars(gpu), grid);
    add_owners(gpu);
  }
  // A holder may have a GPU that no reader describes.
  while (!owners.empty()) {
    const std::string_view gpu = owners.begin()->first;
    add_gpu(Row(Kind::Device).label("gpu", gpu), report, true, "", grid);
    add_owners(gpu);
  }
  return grid.render(screen);
}

}  // namespace gputally
