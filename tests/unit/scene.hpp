#pragma once

#include <algorithm>
#include <list>

#include "core/ledger/ledger.hpp"
#include "testing.hpp"

namespace gputally::testing {

constexpr std::int64_t kSecond = 1000000000;

using Labels = std::map<std::string_view, std::string_view>;

/// A field of the first row of `kind` that has `labels`.
inline std::optional<double> value(const Report& report, Kind kind, const Labels& labels,
                                   std::string_view field) {
  for (const Row& row : report.rows) {
    const auto fits = [&](const auto& label) { return row.text(label.first) == label.second; };
    if (row.kind() == kind && std::ranges::all_of(labels, fits))
      return row.number(find_metric(field));
  }
  return std::nullopt;
}

template <typename Word>
double word(Word state) {
  return static_cast<double>(state);
}

inline ProcessSample process_of(std::uint32_t pid, const std::string& owner) {
  return {.key = {pid, Nanos(pid)},
          .identity = std::make_shared<Identity>(
              Identity{.comm = "job", .owner = std::make_shared<Owner>(Owner{owner, "program"})})};
}

inline Checkpoint checkpoint_of(const Ledger& ledger) {
  Checkpoint checkpoint;
  ledger.save(checkpoint);
  return checkpoint;
}

/// A host that a test changes by hand between snapshots.
struct Scene {
  explicit Scene(const Rules& rules = {}) : ledger(rules) {}

  ProcessSample& add_process(std::uint32_t pid, const std::string& owner) {
    return processes.emplace_back(process_of(pid, owner));
  }

  /// A measured client with one engine, `gfx`, at 0.
  ClientSample& add_client(ProcessSample& process, const std::string& gpu = "A") {
    process.holds_gpu = true;
    if (std::ranges::count(rest.devices, gpu, &DeviceSample::gpu) == 0) {
      rest.devices.emplace_back(DeviceSample{gpu}).readings.set(metric("up"), 1);
    }
    return clients.emplace_back(ClientSample{.gpu = gpu,
                                             .id = std::to_string(++client_ids),
                                             .pid = process.key.pid,
                                             .measured = true,
                                             .engines = {{"gfx", "gfx"}}});
  }

  void sample(double seconds_later = 1) {
    rest.time += Nanos(static_cast<std::int64_t>(seconds_later * kSecond));
    rest.processes.assign(processes.begin(), processes.end());
    rest.clients.assign(clients.begin(), clients.end());
    ledger.observe(rest);
  }

  void poll(double seconds_later = 1) {
    sample(seconds_later);
    report = ledger.report();
  }

  [[nodiscard]] std::optional<double> owner(std::string_view name, std::string_view field) const {
    return value(report, Kind::Owner, {{"owner", name}}, field);
  }
  [[nodiscard]] std::optional<double> process(std::string_view pid, std::string_view field) const {
    return value(report, Kind::Process, {{"pid", pid}}, field);
  }
  [[nodiscard]] std::optional<double> holding(std::string_view name, std::string_view field) const {
    return value(report, Kind::OwnerGpu, {{"owner", name}}, field);
  }
  [[nodiscard]] std::optional<double> device(std::string_view field) const {
    return value(report, Kind::Device, {}, field);
  }

  std::list<ProcessSample> processes;
  std::list<ClientSample> clients;
  Snapshot rest;
  Ledger ledger;
  Report report;
  int client_ids = 0;
};

}  // namespace gputally::testing
