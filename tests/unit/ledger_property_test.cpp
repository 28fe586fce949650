#include <random>
#include <set>

#include "scene.hpp"

namespace gputally::testing {
namespace {

/// A random history of processes, clients and failures.
class History {
 public:
  explicit History(unsigned seed) : random_(seed) {
    scene_.rest.syscall_names = std::make_shared<std::vector<std::string>>(
        std::vector<std::string>{"other", "a", "b", "c", "d", "e"});
  }

  Snapshot next() {
    scene_.processes.remove_if([](const ProcessSample& process) { return process.ended; });
    scene_.clients.remove_if([&](const ClientSample&) { return one_in(15); });
    for (ProcessSample& process : scene_.processes) process.born = false;
    while (one_in(2)) {
      scene_.add_process(++pids_, "owner" + std::to_string(below(6))).born = one_in(2);
    }
    for (ProcessSample& process : scene_.processes) advance(process);
    for (ClientSample& client : scene_.clients) advance(client);

    Snapshot snapshot = scene_.rest;
    snapshot.time = scene_.rest.time += Nanos(1 + below(5 * kSecond));
    snapshot.processes.assign(scene_.processes.begin(), scene_.processes.end());
    snapshot.clients.assign(scene_.clients.begin(), scene_.clients.end());
    for (ProcessSample& process : snapshot.processes) {
      if (one_in(20)) process.readings.clear();
    }
    if (one_in(20)) snapshot.clients.clear();
    return snapshot;
  }

  bool one_in(std::int64_t count) { return below(count) == 0; }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  void advance(ProcessSample& process) {
    process.readings.add(metric("cpu_seconds_total"), below(kSecond));
    if (one_in(30)) process.readings.set(metric("cpu_seconds_total"), 0);
    process.readings.add(metric("ioctls_total"), below(3));
    process.readings.set(metric("rss_bytes"), below(1000));
    process.syscalls[static_cast<std::uint16_t>(below(6))] += below(100);
    if (one_in(6)) scene_.add_client(process, one_in(2) ? "A" : "B");
    process.ended = one_in(12);
    if (!process.ended) return;
    scene_.clients.remove_if(
        [&](const ClientSample& client) { return client.pid == process.key.pid; });
  }

  void advance(ClientSample& client) {
    if (one_in(client.measured ? 12 : 3)) client.measured = !client.measured;
    std::int64_t& busy = client.engines[0].busy;
    if (one_in(4)) busy += below(3 * kSecond);
    if (one_in(25)) busy /= 2;
    client.readings.set(metric("memory_dedicated_bytes"), below(1000));
  }

  std::mt19937_64 random_;
  Scene scene_;
  std::uint32_t pids_ = 0;
};

using Series = std::map<std::pair<std::string, Metric>, double>;

std::string key_of(const Row& row) {
  std::string key(info(row.kind()).name);
  for (const Label& label : row.labels()) {
    if (label.info->identifies()) key += '/' + label.text;
  }
  return key;
}

/// Checks one report against the totals of the rows in the last, and gives its own.
Series check_totals(const Report& report, const Series& before) {
  Series totals;
  std::set<std::string> keys;
  std::string faults;
  for (const Row& row : report.rows) {
    const std::string key = key_of(row);
    if (!keys.insert(key).second) faults += " twice: " + key;
    for (const Field& field : row.fields()) {
      const double now = to_double(field.value);
      const auto earlier = before.find({key, field.metric});
      if (info(field.metric).cumulative()) totals[{key, field.metric}] = now;
      if (now < 0 || (earlier != before.end() && now < earlier->second)) faults += " fell: " + key;
    }
    const auto seconds = [&](Metric id) { return row.number(id).value_or(0); };
    if (row.kind() == Kind::OwnerGpu &&
        seconds(metric("busy_seconds_total")) + seconds(metric("idle_seconds_total")) >
            seconds(metric("held_seconds_total")) + 1e-6) {
      faults += " more than held: " + key;
    }
    if (row.number(metric("utilization_percent")) > 100) faults += " over 100: " + key;
  }
  REQUIRE(faults == "");  // NOLINT(readability-container-size-empty): this prints them.
  return totals;
}

double sum(const Report& report, Kind kind, Metric id) {
  double total = 0;
  for (const Row& row : report.rows) total += row.kind() == kind ? row.number(id).value_or(0) : 0;
  return total;
}

constexpr Rules kCaps{
    .process_engines = true, .max_processes = 3, .max_owners = 2, .max_syscalls = 2};
constexpr unsigned kSeeds = 40;
constexpr int kSteps = 60;

TEST_CASE("totals never fall, and busy plus idle never passes held") {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    History history(seed);
    Ledger ledger(seed % 2 == 0 ? kCaps : Rules{.process_engines = true});
    Series totals;
    for (int step = 0; step < kSteps; ++step) {
      ledger.observe(history.next());
      if (!history.one_in(3)) totals = check_totals(ledger.report(), totals);
    }
  }
}

TEST_CASE("nothing unmeasured is ever idle") {
  int idle = 0;
  int unmeasured = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    History history(seed);
    Ledger ledger(seed % 2 == 0 ? kCaps : Rules{});
    for (int step = 0; step < kSteps; ++step) {
      const Snapshot snapshot = history.next();
      ledger.observe(snapshot);
      const Report report = ledger.report();
      for (const ClientSample& client : snapshot.clients) {
        const auto process = std::ranges::find(
            snapshot.processes, client.pid, [](const ProcessSample& one) { return one.key.pid; });
        const auto activity_of = [&](Kind kind, std::string_view label, std::string_view name) {
          const auto own = value(report, kind, {{label, name}, {"gpu", client.gpu}}, "activity");
          return own ? own
                     : value(report, kind, {{label, kOther}, {"gpu", client.gpu}}, "activity");
        };
        for (const auto activity :
             {activity_of(Kind::ProcessGpu, "pid", std::to_string(client.pid)),
              activity_of(Kind::OwnerGpu, "owner", process->identity->owner->name)}) {
          REQUIRE((activity && (client.measured || activity != word(Activity::Idle))));
          idle += activity == word(Activity::Idle) ? 1 : 0;
          unmeasured += client.measured ? 0 : 1;
        }
      }
    }
  }
  CHECK(idle > 1000);
  CHECK(unmeasured > 1000);
}

/// Follows the totals of one kind of row, keeping those of the rows that have ended.
class Books {
 public:
  double total(const Report& report, Kind kind, Metric id) {
    for (const Row& row : report.rows) {
      const auto now = row.kind() == kind ? row.number(id) : std::nullopt;
      if (!now) continue;
      double& last = last_[{key_of(row), id}];
      total_[id] += *now - last;
      last = *now;
    }
    return total_[id];
  }

  /// An owner that goes into `other` starts from 0 if it comes out again.
  void note_folded(const Report& whole, const Report& capped) {
    for (const Row& row : whole.rows) {
      const std::string name(row.text("owner"));
      if (row.kind() != Kind::Owner || value(capped, Kind::Owner, {{"owner", name}}, "processes"))
        continue;
      std::erase_if(last_,
                    [&](const auto& entry) { return contains(entry.first.first, '/' + name); });
    }
  }

 private:
  Series last_;
  std::map<Metric, double> total_;
};

TEST_CASE("the rows under a cap and other add up to the rows without one") {
  constexpr std::array kLevels{metric("cpu_cores"),   metric("rss_bytes"),
                               metric("processes"),   metric("rate_per_sec"),
                               metric("ioctl_count"), metric("memory_dedicated_bytes")};
  constexpr std::array<std::pair<Kind, Metric>, 6> kTotals{{
      {Kind::Owner, metric("cpu_seconds_total")},
      {Kind::Owner, metric("ioctls_total")},
      {Kind::OwnerSyscall, metric("calls_total")},
      {Kind::OwnerGpu, metric("held_seconds_total")},
      {Kind::OwnerGpu, metric("busy_seconds_total")},
      {Kind::OwnerGpu, metric("idle_seconds_total")},
  }};
  double folded = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    History history(seed);
    Ledger whole_ledger({});
    Ledger capped_ledger({.max_processes = 3, .max_owners = 2});
    Books whole_books;
    Books capped_books;
    for (int step = 0; step < kSteps; ++step) {
      const Snapshot snapshot = history.next();
      whole_ledger.observe(snapshot);
      capped_ledger.observe(snapshot);
      if (history.one_in(3)) continue;
      const Report whole = whole_ledger.report();
      const Report capped = capped_ledger.report();
      for (const KindInfo& kind : kinds()) {
        for (const Metric id : kLevels) {
          CAPTURE(seed, step, kind.name, info(id).name);
          REQUIRE(sum(capped, kind.kind, id) == Approx(sum(whole, kind.kind, id)));
        }
      }
      capped_books.note_folded(whole, capped);
      for (const auto& [kind, id] : kTotals) {
        CAPTURE(seed, step, info(id).name);
        REQUIRE(capped_books.total(capped, kind, id) == Approx(whole_books.total(whole, kind, id)));
      }
      folded += sum(capped, Kind::Owner, metric("folded"));
    }
  }
  CHECK(folded > 1000);
}

}  // namespace
}  // namespace gputally::testing
