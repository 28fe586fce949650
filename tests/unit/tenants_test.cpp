#include "core/identity/owner.hpp"
#include "scene.hpp"

namespace gputally::testing {
namespace {

/// A host on which each process has a tenant.
struct SharedHost : Scene {
  explicit SharedHost(const Rules& rules) : Scene(rules) { rest.sources = {{"identity"}}; }

  ProcessSample& run(const std::string& tenant, const std::string& program,
                     const std::string& kind = "program") {
    const Owner owner{
        .name = tenant.empty() ? program : tenant + '/' + program, .kind = kind, .tenant = tenant};
    ProcessSample& process = add_process(++pids, "");
    process.identity = std::make_shared<Identity>(
        Identity{.user = tenant, .owner = std::make_shared<Owner>(owner)});
    process.readings.set(metric("cpu_seconds_total"), kSecond);
    process.born = true;
    return process;
  }

  /// Adds so many processes that have ended, each with a name that none had before.
  void run_briefly(const std::string& tenant, int count) {
    processes.remove_if([](const ProcessSample& process) { return process.ended; });
    for (int i = 0; i < count; ++i) run(tenant, std::to_string(pids)).ended = true;
  }

  [[nodiscard]] std::size_t rows_of(Kind kind, std::string_view user) const {
    return static_cast<std::size_t>(std::ranges::count_if(report.rows, [&](const Row& row) {
      return row.kind() == kind && row.text("user") == user && !row.number(metric("folded"));
    }));
  }
  [[nodiscard]] std::optional<double> dropped() const {
    return value(report, Kind::Source, {}, "dropped_total");
  }

  std::uint32_t pids = 0;
};

TEST_CASE("a tenant is a namespace, else a job's user, else the login user") {
  const std::string id(64, 'a');
  const auto tenant = [](const std::string& path, const OwnerNames& names = {}) {
    return name_owner(parse_cgroup_path(path), names, "runner", "python", "login").tenant;
  };
  CHECK(tenant("/kubepods/pod11111111-2222-3333-4444-555555555555/" + id, {"ml", "train"}) == "ml");
  CHECK(tenant("/system.slice/slurmstepd.scope/job_7/step_0") == "runner");
  CHECK(tenant("/user.slice/user-1000.slice/session-1.scope") == "login");
  CHECK(tenant("/user.slice/user-1000.slice/user@1000.service/libpod-" + id + ".scope") == "login");
  CHECK(tenant("/lxc.payload.guest/docker/" + id) == "guest");
  CHECK(tenant("/") == "runner");
  CHECK(tenant("/system.slice/ollama.service").empty());
  CHECK(tenant("/docker/" + id).empty());
}

TEST_CASE("a crowd of holders takes no row from a neighbour, and is summed under its tenant") {
  SharedHost host({.max_processes = 256, .max_owners = 512});
  host.run("", "web.service", "service");
  host.poll();
  for (int i = 0; i < 600; ++i) host.add_client(host.run("crowd", std::to_string(i)));
  host.poll();
  host.add_client(host.run("", "llm.service", "service"));
  host.poll();

  CHECK(host.owner("web.service", "processes") == 1);
  CHECK(host.holding("llm.service", "held_seconds_total"));
  CHECK(host.rows_of(Kind::Process, "") == 2);
  CHECK(host.rows_of(Kind::Owner, "crowd") == 510);
  CHECK(value(host.report, Kind::Owner, {{"owner", "crowd/other"}, {"user", "crowd"}}, "folded") ==
        90);
  CHECK(host.holding("crowd/other", "held_seconds_total") > 0);
  CHECK(host.process("crowd/other", "folded") == 600 - 254);
  CHECK_FALSE(host.owner("other", "folded"));
  CHECK(host.dropped() == 90 + 600 - 254);
  host.report = host.ledger.stalled_report(host.rest);
  CHECK(host.dropped() == 90 + 600 - 254);
}

TEST_CASE("tenants that want more than their share split what the others leave") {
  SharedHost host({.max_owners = 12});
  for (const auto& [tenant, count] : {std::pair("a", 20), std::pair("b", 9), std::pair("c", 2)}) {
    for (int i = 0; i < count; ++i) host.run(tenant, i == 0 ? "other" : std::to_string(i));
    host.poll();
  }
  CHECK(host.rows_of(Kind::Owner, "a") == 5);
  CHECK(host.rows_of(Kind::Owner, "b") == 5);
  CHECK(host.rows_of(Kind::Owner, "c") == 2);
  // A program that is called `other` gives way to the sum.
  CHECK(host.owner("a/other", "folded") == 15);
  CHECK(host.owner("b/other", "folded") == 4);
  CHECK(host.owner("c/other", "processes") == 1);
}

TEST_CASE("more tenants than rows share one sum") {
  SharedHost host({.max_owners = 3});
  for (int i = 0; i < 10; ++i) host.run("user" + std::to_string(i), "job");
  host.poll();
  CHECK(host.owner("other", "folded") == 7);
}

TEST_CASE("the owners of one tenant share its process rows") {
  SharedHost host({.max_processes = 4});
  for (int i = 0; i < 10; ++i) host.add_client(host.run("", "crowd.service", "service"));
  host.poll();
  host.add_client(host.run("", "late.service", "service"));
  host.poll();
  CHECK(host.process("11", "cpu_seconds_total") == 1);
  CHECK(host.process("other", "folded") == 7);
}

TEST_CASE("a stream of new names starts few series, loses no CPU time, and hides no holder") {
  SharedHost host({.max_owners = 64});
  host.run("quiet", "job");
  std::map<std::string, double> totals;
  for (int second = 0; second < 10; ++second) {
    host.run_briefly("storm", 800);
    host.poll();
    REQUIRE(host.owner("quiet/job", "processes") == 1);
    for (const Row& row : host.report.rows) {
      if (row.kind() != Kind::Owner || row.text("user") != "storm") continue;
      totals[std::string(row.text("owner"))] = *row.number(metric("cpu_seconds_total"));
    }
  }
  double seconds = 0;
  for (const auto& [name, total] : totals) seconds += total;
  CHECK(seconds == 8000);
  CHECK(totals.size() == 64 + 1);
  CHECK(host.dropped() == 8000 - 64);

  host.run_briefly("storm", 800);
  host.add_client(host.run("storm", "train"));
  host.poll();
  CHECK(host.holding("storm/train", "held_seconds_total"));
  host.run_briefly("storm", 0);
  host.run("storm", "editor");
  host.poll(60);
  CHECK(host.owner("storm/editor", "processes") == 1);
}

TEST_CASE("holders past a tenant's share of memory keep one account, and ended ones are let go") {
  SharedHost host({.max_owners = 8});
  host.run("quiet", "job");
  for (int i = 0; i < 1500; ++i) host.add_client(host.run("crowd", std::to_string(i)));
  host.poll();
  host.poll(10);
  CHECK(host.owner("crowd/other", "folded") == 1500 - 7);
  CHECK(host.owner("crowd/other", "processes") == 1500 - 7);
  CHECK(host.dropped() == 1500 - 7);
  const Checkpoint checkpoint = checkpoint_of(host.ledger);
  CHECK(checkpoint.owners.size() == 2 * (8 + 512) + 1);
  CHECK(std::ranges::count(checkpoint.owners, "crowd/other", &OwnerAccount::label) == 1);

  host.processes.resize(1);
  host.clients.clear();
  host.poll();
  CHECK(checkpoint_of(host.ledger).owners.size() == 512);
  CHECK(host.ledger.take_receipts().size() == checkpoint.owners.size() - 512);
}

TEST_CASE("ended programs whose names were not kept are summed under their tenant") {
  SharedHost host({});
  host.run("", "web.service", "service").unnamed = 3;
  ProcessSample& sum = host.run("storm", "first");
  sum.ended = true;
  sum.unnamed = 40;
  host.poll();
  CHECK(host.owner("web.service", "cpu_seconds_total") == 1);
  CHECK(host.owner("storm/other", "cpu_seconds_total") == 1);
  CHECK(host.owner("storm/other", "folded") == 40);
  CHECK(host.dropped() == 40);
}

TEST_CASE("an OOM kill before a restarted container's first sample counts, and only once") {
  const std::string kind = GENERATE("container", "program");
  SharedHost host({});
  host.run("", "web", kind);
  const auto total_after = [&](const std::string& cgroup, std::int64_t kills) {
    host.rest.groups = {{cgroup, "web"}};
    host.rest.groups[0].readings.set(metric("oom_kills_total"), kills);
    host.poll();
    return host.owner("web", "oom_kills_total");
  };
  CHECK(total_after("first", 5) == 0);
  // A program's cgroup is not its own, so the kills there may be anybody's.
  const double counted = kind == "container" ? 2 : 0;
  CHECK(total_after("second", 2) == counted);
  host.rest.groups.clear();
  host.poll();
  CHECK(total_after("second", 2) == counted);
  CHECK(total_after("second", 3) == counted + 1);
}

}  // namespace
}  // namespace gputally::testing
