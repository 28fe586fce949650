#include <random>

#include "core/store/checkpoint_format.hpp"
#include "core/store/receipt_format.hpp"
#include "scene.hpp"

namespace gputally::testing {
namespace {

constexpr std::int64_t kGib = std::int64_t{1} << 30U;

ClientSample& add_holder(Scene& scene, std::uint32_t pid, const std::string& owner,
                         std::int64_t gib = 1) {
  ClientSample& client = scene.add_client(scene.add_process(pid, owner));
  client.readings.set(metric("memory_dedicated_bytes"), gib * kGib);
  return client;
}

void work(ClientSample& client, double seconds) {
  client.engines[0].busy += static_cast<std::int64_t>(seconds * kSecond);
}

std::shared_ptr<Owner> job(const std::string& id) {
  return std::make_shared<Owner>(
      Owner{.name = "slurm/" + id, .kind = "job", .claim = "job " + id, .account = "physics"});
}

void join(ProcessSample& process, std::shared_ptr<const Owner> owner) {
  process.identity = std::make_shared<Identity>(Identity{.owner = std::move(owner)});
}

/// Samples a GPU `A` that tells its own use over the whole second.
void poll_at(Scene& scene, double share) {
  if (scene.rest.devices.empty()) scene.rest.devices.push_back({"A"});
  DeviceSample& device = scene.rest.devices.front();
  device.use = {scene.rest.time, scene.rest.time + Nanos(kSecond), true};
  device.use->shares[kAnyEngine] = share;
  device.readings.set(metric("utilization_percent"), static_cast<std::int64_t>(share * 100'000));
  scene.poll();
}

TEST_CASE("four sharers of a GPU at 90 % waste a tenth of it between them") {
  Scene scene;
  for (std::uint32_t pid = 1; pid <= 4; ++pid) add_holder(scene, pid, "pod" + std::to_string(pid));
  scene.poll();
  for (int second = 0; second < 195; ++second) {
    work(*std::next(scene.clients.begin(), second % 4), 0.9);
    scene.poll();
  }
  CHECK(scene.holding("pod1", "wasted_seconds_total") == Approx(19.5 / 4));
  CHECK(scene.holding("pod1", "used_seconds_total") == Approx(49 * 0.9));
  CHECK(scene.device("used_seconds_total") == Approx(175.5));
  CHECK(scene.device("busy_seconds_total") == 195);
}

TEST_CASE("a GPU at 2 % is 98 % wasted, and its holders share that by their memory") {
  Scene scene;
  ClientSample& large = add_holder(scene, 1, "large", 70);
  add_holder(scene, 2, "small", 10);
  Readings& device = scene.rest.devices.front().readings;
  device.set(metric("power_watts"), 100'000'000);
  scene.poll();
  for (int second = 0; second < 100; ++second) {
    work(large, 0.02);
    scene.poll();
  }
  CHECK(scene.holding("large", "wasted_seconds_total") == Approx(98 * 7.0 / 8));
  CHECK(scene.holding("small", "wasted_seconds_total") == Approx(98 * 1.0 / 8));
  CHECK(scene.holding("large", "energy_joules_total") == Approx(200 + 9800 * 7.0 / 8));
  CHECK(scene.holding("large", "memory_peak_bytes") == 70 * kGib);
}

TEST_CASE("a holding is timed from its process's start to its exit") {
  Scene scene;
  poll_at(scene, 0);
  add_holder(scene, 1, "brief");
  scene.processes.front().started_at = scene.rest.time + Nanos(kSecond / 4);
  poll_at(scene, 0);
  CHECK(scene.holding("brief", "held_seconds_total") == 0.75);
  poll_at(scene, 0);
  scene.clients.clear();
  scene.processes.front().ended = true;
  scene.processes.front().exited_at = scene.rest.time + Nanos(kSecond / 2);
  poll_at(scene, 0);
  for (const char* field : {"held_seconds_total", "idle_seconds_total", "wasted_seconds_total"}) {
    CHECK(scene.holding("brief", field) == Approx(2.25));
  }
  CHECK(scene.device("free_seconds_total") == Approx(0.75));
}

TEST_CASE("an allocation is unopened, then open, then left over") {
  Scene scene;
  scene.rest.has_scheduler = true;
  poll_at(scene, 0);
  scene.rest.allocations = {{job("7"), {{"A"}}, scene.rest.time + Nanos(kSecond / 2)}};
  for (int second = 0; second < 3; ++second) poll_at(scene, 0);
  CHECK(scene.holding("slurm/7", "tenure") == word(Tenure::Unopened));
  CHECK(scene.holding("slurm/7", "activity") == word(Activity::Idle));
  CHECK(scene.holding("slurm/7", "unopened_seconds_total") == 2.5);
  CHECK(scene.holding("slurm/7", "wasted_seconds_total") == Approx(2.5));
  CHECK(scene.holding("slurm/7", "held_seconds_total") == 0);
  CHECK(value(scene.report, Kind::Owner, {{"account", "physics"}}, "processes") == 0);

  SECTION("somebody without an allocation may be working for it") {
    ClientSample& daemon = add_holder(scene, 1, "docker");
    poll_at(scene, 0);
    work(daemon, 0.8);
    poll_at(scene, 0.8);
    CHECK(scene.holding("slurm/7", "activity") == word(Activity::Unknown));
    CHECK(scene.holding("docker", "allocated") == 0);
  }
  SECTION("a holder may have been missed") {
    scene.rest.sees_all_holders = false;
    poll_at(scene, 0);
    CHECK_FALSE(scene.holding("slurm/7", "tenure"));
    CHECK(scene.holding("slurm/7", "unopened_seconds_total") == 2.5);
  }
  SECTION("its process outlives it") {
    add_holder(scene, 42, "");
    join(scene.processes.front(), job("7"));
    poll_at(scene, 0);
    CHECK(scene.holding("slurm/7", "tenure") == word(Tenure::Open));
    scene.rest.allocations.front().until = scene.rest.time + Nanos(kSecond / 4);
    poll_at(scene, 0);
    CHECK(scene.holding("slurm/7", "allocated_seconds_total") == 3.75);
    CHECK(value(scene.report, Kind::OwnerGpu, {{"leftover_pids", "42"}}, "tenure") ==
          word(Tenure::Leftover));
  }
  SECTION("a record that is gone is no evidence of an end") {
    add_holder(scene, 42, "");
    join(scene.processes.front(), job("7"));
    scene.rest.allocations.clear();
    poll_at(scene, 0);
    CHECK(scene.holding("slurm/7", "tenure") == word(Tenure::Open));
  }
}

TEST_CASE("a busy MIG instance does not pay for its idle neighbour") {
  Scene scene;
  add_holder(scene, 1, "busy").partition = "1";
  add_holder(scene, 2, "idle").partition = "2";
  for (ClientSample& client : scene.clients) client.engines.clear();
  for (int second = 0; second <= 10; ++second) {
    DeviceUse use{scene.rest.time, scene.rest.time + Nanos(kSecond), true, true};
    auto& partitions = scene.rest.devices.front().partitions;
    use.shares = {{kAnyEngine, 1}};
    partitions = {{"1", {}, 0.5, use}};
    use.shares = {{kAnyEngine, 0}};
    partitions.push_back({"2", {}, 0.25, use});
    scene.poll();
  }
  CHECK(scene.holding("busy", "used_seconds_total") == Approx(5));
  CHECK(scene.holding("busy", "wasted_seconds_total") == 0);
  CHECK(scene.holding("idle", "wasted_seconds_total") == Approx(2.5));
}

TEST_CASE("of two owners with one name the less trusted is renamed") {
  Scene scene;
  const auto add = [&](std::uint32_t pid, const std::string& maker) {
    add_holder(scene, pid, "", pid);
    join(scene.processes.back(),
         std::make_shared<Owner>(Owner{.name = "jupyter", .id = "of " + maker, .maker = maker}));
    scene.poll();
  };
  add(1, "user1");
  add(2, "user2");
  CHECK(scene.holding("jupyter", "memory_dedicated_bytes") == kGib);
  CHECK(scene.holding("user2/jupyter", "memory_dedicated_bytes") == 2 * kGib);
  add(3, "");
  CHECK(scene.holding("jupyter", "memory_dedicated_bytes") == 3 * kGib);
  CHECK(value(scene.report, Kind::ProcessGpu, {{"owner", "user1/jupyter"}},
              "memory_dedicated_bytes") == kGib);
}

std::string text_of(const Checkpoint& checkpoint) {
  return store::to_text({"", 0, checkpoint, {}});
}

/// A new ledger that has read the last one's checkpoint from text.
std::unique_ptr<Ledger> restarted(const Ledger& ledger) {
  auto next = std::make_unique<Ledger>(Rules{});
  next->restore(store::parse_checkpoint(text_of(checkpoint_of(ledger))).ledger);
  return next;
}

TEST_CASE("an idle time goes on over a restart, unless the holder has worked meanwhile") {
  const bool works = GENERATE(false, true);
  Scene scene;
  work(add_holder(scene, 1, "notebook"), 50);
  for (int second = 0; second <= 100; ++second) scene.poll();
  const auto ledger = restarted(scene.ledger);
  if (works) work(scene.rest.clients.front(), 1);
  for (const int seconds : {20, 1, 1}) {
    scene.rest.time += Nanos(seconds * kSecond);
    ledger->observe(scene.rest);
  }
  scene.report = ledger->report();
  CHECK(scene.holding("notebook", "idle_seconds") == (works ? 2 : 102));
  CHECK(scene.holding("notebook", "held_seconds_total") == 122);
  CHECK(scene.holding("notebook", "unknown_seconds_total") == 20);
  CHECK(scene.device("unknown_seconds_total") == 20);
}

TEST_CASE("a checkpoint with pages of two polls is refused, though it is valid JSON") {
  Scene scene;
  for (int pid = 1; pid <= 20; ++pid) add_holder(scene, pid, "job" + std::to_string(pid));
  const auto next_text = [&] {
    scene.poll();
    return text_of(checkpoint_of(scene.ledger));
  };
  for (int second = 0; second < 20; ++second) scene.poll();
  const std::string older = next_text();
  const std::string mixed = next_text().replace(0, 4096, older, 0, 4096);
  CHECK(store::parse_checkpoint(older).ledger.owners.size() == 20);
  CHECK_THROWS_WITH(store::parse_checkpoint(mixed), "it is torn: its hash does not fit");
}

/// A random history of one GPU with jobs, allocations and failures.
class Jobs {
 public:
  explicit Jobs(unsigned seed) : random_(seed) {
    scene_.rest.devices.push_back({"A"});
    scene_.rest.has_scheduler = true;
  }

  bool one_in(std::int64_t count) { return below(count) == 0; }

  Snapshot next() {
    const Nanos last = scene_.rest.time;
    const Nanos now = scene_.rest.time += Nanos(kSecond + below(20 * kSecond));
    const auto meanwhile = [&] { return last + Nanos(below((now - last).count())); };
    scene_.processes.remove_if([](const ProcessSample& process) { return process.ended; });
    if (one_in(4)) {
      const auto owner = job(std::to_string(++pids_));
      if (one_in(2)) scene_.rest.allocations.push_back({owner, {{"A"}}, meanwhile()});
      if (!one_in(4)) {
        add_holder(scene_, pids_, "", below(9));
        join(scene_.processes.back(), owner);
        if (one_in(2)) scene_.processes.back().started_at = meanwhile();
      }
    }
    for (AllocationSample& allocation : scene_.rest.allocations) {
      if (!allocation.until && one_in(5)) allocation.until = meanwhile();
    }
    for (ProcessSample& process : scene_.processes) {
      process.ended = one_in(6);
      if (process.ended && one_in(2)) process.exited_at = meanwhile();
      scene_.clients.remove_if([&](const ClientSample& client) {
        return process.ended && client.pid == process.key.pid;
      });
    }
    for (ClientSample& client : scene_.clients) {
      client.measured = !one_in(10);
      if (one_in(3)) client.engines[0].busy += below((now - last).count());
    }
    DeviceSample& device = scene_.rest.devices.front();
    device.readings.add(metric("energy_joules_total"), below(1'000'000'000));
    Snapshot snapshot = scene_.rest;
    if (!one_in(4)) {
      snapshot.devices.front().readings.set(metric("utilization_percent"),
                                            below(2) * below(100'000));
    }
    snapshot.unix_ms = now.count() / 1'000'000;
    snapshot.processes.assign(scene_.processes.begin(), scene_.processes.end());
    snapshot.clients.assign(scene_.clients.begin(), scene_.clients.end());
    return snapshot;
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  std::mt19937_64 random_;
  Scene scene_;
  std::uint32_t pids_ = 0;
};

/// The totals of the `owner_gpu` rows, also of those that have ended.
class Counters {
 public:
  void take(const Report& report) {
    for (const Row& row : report.rows) {
      if (row.kind() != Kind::OwnerGpu && row.kind() != Kind::Device) continue;
      for (const Field& field : row.fields()) {
        if (!info(field.metric).cumulative()) continue;
        double& total = totals_[field.metric][std::string(row.text("owner"))];
        if (to_double(field.value) < total) FAIL(info(field.metric).name << " fell");
        total = to_double(field.value);
      }
    }
  }
  double device(Metric id) { return totals_[id][""]; }
  double owners(Metric id) {
    double sum = 0;
    for (const auto& [owner, total] : totals_[id]) sum += owner.empty() ? 0 : total;
    return sum;
  }

 private:
  std::map<Metric, std::map<std::string, double>> totals_;
};

double sum_of(const std::vector<OwnerAccount>& accounts, Metric id) {
  double sum = 0;
  for (const OwnerAccount& account : accounts) {
    const auto receipt = store::parse_receipt(store::to_line(account));
    for (const auto& [gpu, holding] : receipt.value().gpus) {
      sum += static_cast<double>(holding.totals.get(id).value_or(0));
    }
  }
  return sum / static_cast<double>(info(id).steps);
}

TEST_CASE("over random histories with restarts, the account adds up") {
  std::size_t receipts = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    Jobs jobs(seed);
    auto ledger = std::make_unique<Ledger>(Rules{});
    Counters counters;
    std::vector<OwnerAccount> accounts;
    Checkpoint checkpoint;
    std::optional<Nanos> began;
    std::optional<std::int64_t> last_energy;
    double joules = 0;
    for (int step = 0; step < 80; ++step) {
      const Snapshot snapshot = jobs.next();
      const auto energy = snapshot.devices.front().readings.get(metric("energy_joules_total"));
      joules += static_cast<double>(energy.value() - last_energy.value_or(energy.value())) / 1e6;
      last_energy = energy;
      began = began.value_or(snapshot.time);
      ledger->observe(snapshot);
      counters.take(ledger->report());
      std::ranges::move(ledger->take_receipts(), std::back_inserter(accounts));
      ledger->save(checkpoint);
      REQUIRE(text_of(checkpoint) == text_of(checkpoint_of(*ledger)));

      const double observed = to_seconds(snapshot.time - began.value());
      const double used = counters.owners(metric("used_seconds_total"));
      REQUIRE(counters.device(metric("free_seconds_total")) +
                  counters.device(metric("idle_seconds_total")) +
                  counters.device(metric("busy_seconds_total")) +
                  counters.device(metric("unknown_seconds_total")) ==
              Approx(observed));
      REQUIRE(used <= counters.device(metric("used_seconds_total")) + 1e-6);
      REQUIRE(used + counters.owners(metric("wasted_seconds_total")) <= observed + 1e-6);
      REQUIRE(counters.owners(metric("energy_joules_total")) +
                  counters.device(metric("free_energy_joules_total")) ==
              Approx(joules));
      if (jobs.one_in(12)) {
        ledger = restarted(*ledger);
        last_energy.reset();
      }
    }
    receipts += accounts.size();
    std::ranges::move(checkpoint.owners, std::back_inserter(accounts));
    for (const Metric id : store::kReceiptMetrics) {
      CAPTURE(info(id).name);
      if (info(id).cumulative()) REQUIRE(sum_of(accounts, id) == Approx(counters.owners(id)));
    }
  }
  CHECK(receipts > 200);
}

}  // namespace
}  // namespace gputally::testing
