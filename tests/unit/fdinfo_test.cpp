#include "core/gpu/drm/fdinfo_parser.hpp"

#include "core/linux/devices/pci_ids_parser.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

constexpr Metric kDedicated = metric("memory_dedicated_bytes");
constexpr Metric kShared = metric("memory_shared_bytes");

Fdinfo::Numbers numbers(std::string_view list) {
  Fdinfo::Numbers parsed;
  for (std::string_view item : split(list, ',')) {
    const std::string name(take_until(item, '='));
    parsed[name] = *parse_number<std::int64_t>(item);
  }
  return parsed;
}

ClientSample client_of(const std::string& lines, const std::string& driver = "new") {
  return to_client(parse_fdinfo("drm-driver:\t" + driver + "\ndrm-client-id:\t1\n" + lines));
}

TEST_CASE("every public fdinfo file gives its listed values", "[.samples]") {
  for (auto& row : sample_table("fdinfo/SOURCES.tsv")) {
    CAPTURE(row["file"]);
    const Fdinfo found = parse_fdinfo(sample("fdinfo/" + row["file"]));
    CHECK_FALSE(found.malformed);
    CHECK(found.driver == row["driver"]);
    CHECK(found.pdev == row["pdev"]);
    CHECK(found.client_id == parse_number<std::uint64_t>(row["client_id"]));
    CHECK(found.engine_ns == numbers(row["engine_ns"]));
    CHECK(found.capacity == numbers(row["capacity"]));
    CHECK(found.cycles == numbers(row["cycles"]));
    CHECK(found.total_cycles == numbers(row["total_cycles"]));
    CHECK(found.max_hertz == numbers(row["maxfreq_hz"]));
    CHECK(found.resident_bytes == numbers(row["resident_bytes"]));
    CHECK(found.total_bytes == numbers(row["total_bytes"]));
    CHECK(found.shared_bytes == numbers(row["shared_bytes"]));
  }
}

TEST_CASE("memory is resident, else the old key, else the total, and never their sum") {
  const ClientSample client = client_of(
      "drm-memory-vram0: 9 KiB\ndrm-resident-vram0: 2 KiB\ndrm-total-vram0: 1 MiB\n"
      "drm-memory-local1: 3 KiB\ndrm-total-local1: 1 MiB\ndrm-total-memory: 1 MiB\n"
      "drm-resident-stolen-system0: 7\ndrm-total-cycles-x: 99\n");
  CHECK(client.readings.get(kDedicated) == 5 * 1024);
  CHECK(client.readings.get(kShared) == 1024 * 1024);
  CHECK_FALSE(client_of("drm-total-memory: 0\n").readings.get(kDedicated));
}

TEST_CASE("engines come from time, from cycles and their clock, or from cycles and frequency") {
  const ClientSample client = client_of(
      "drm-engine-a: 5 ns\ndrm-cycles-a: 1\ndrm-engine-capacity-a: 0\n"
      "drm-cycles-b: 7\ndrm-total-cycles-b: 70\ndrm-engine-capacity-b: 4\n"
      "drm-cycles-c: 800\ndrm-maxfreq-c: 400 MHz\n");
  REQUIRE(client.engines.size() == 3);
  CHECK(client.measured);
  CHECK((client.engines[0].busy == 5 && client.engines[0].capacity == 1));
  CHECK((client.engines[1].clock == 70 && client.engines[1].capacity == 4));
  CHECK(client.engines[2].busy == 2000);
}

TEST_CASE("a client without engines is measured only where the driver leaves idle ones out") {
  CHECK(client_of("drm-memory-vram: 4 KiB\n", "amdgpu").measured);
  CHECK_FALSE(client_of("drm-total-system0: 4 KiB\n", "i915").measured);
  const ClientSample old = to_client(parse_fdinfo(
      "pdev:\t0000:03:00.0\npasid:\t32770\nvram mem:\t1024 kB\ngtt mem:\t8 kB\ngfx0:\t0.00%\n"));
  CHECK(old.readings.get(kDedicated) == 1048576);
  CHECK_FALSE(old.measured);
}

TEST_CASE("a bad line costs its own value, and any verdict of idle") {
  for (const std::string bad :
       {"drm-engine-gfx: 12", "drm-engine-gfx: 12 ms\n", "drm-engine-gfx: -1 ns\n",
        "drm-engine-gfx:\n", "drm-engine-gfx: 99999999999999999999 ns\n",
        "drm-total-gtt: 9007199254740992 MiB\n", "drm-eng"}) {
    CAPTURE(bad);
    const ClientSample client = client_of("drm-memory-vram: 4 KiB\n" + bad, "amdgpu");
    CHECK(client.readings.get(kDedicated) == 4096);
    CHECK_FALSE(client.readings.get(kShared));
    CHECK(client.engines.empty());
    CHECK_FALSE(client.measured);
  }
}

TEST_CASE("a model is looked up under its own vendor alone") {
  const std::string_view database =
      "1002  Vendor A\n# note\n\t0001  One\n\t\t0002 0002  Sub\n1af4  Vendor B\n\t0002  Two\n";
  CHECK(find_pci_names(database, 0x1002, 1).model == "One");
  CHECK(find_pci_names(database, 0x1002, 2).model.empty());
  CHECK(find_pci_names(database, 0x1AF4, 2).vendor == "Vendor B");
  CHECK(find_pci_names("", 0x8086, 2).vendor == "intel");
}

}  // namespace
}  // namespace gputally::testing
