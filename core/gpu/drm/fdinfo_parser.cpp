#include "core/gpu/drm/fdinfo_parser.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/support/text.hpp"

namespace gputally {
namespace {

enum class Scale : std::uint8_t { Plain, Time, Bytes, Frequency };

struct Key {
  std::string_view prefix;
  Fdinfo::Numbers Fdinfo::*numbers;
  Scale scale;
};

/// A prefix stands before any shorter one that begins it.
constexpr std::array<Key, 9> kKeys{{
    {"drm-engine-capacity-", &Fdinfo::capacity, Scale::Plain},
    {"drm-engine-", &Fdinfo::engine_ns, Scale::Time},
    {"drm-cycles-", &Fdinfo::cycles, Scale::Plain},
    {"drm-total-cycles-", &Fdinfo::total_cycles, Scale::Plain},
    {"drm-maxfreq-", &Fdinfo::max_hertz, Scale::Frequency},
    {"drm-resident-", &Fdinfo::resident_bytes, Scale::Bytes},
    {"drm-memory-", &Fdinfo::resident_bytes, Scale::Bytes},
    {"drm-total-", &Fdinfo::total_bytes, Scale::Bytes},
    {"drm-shared-", &Fdinfo::shared_bytes, Scale::Bytes},
}};

/// Far above any real region, and low enough that sums of them cannot overflow.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 50U;
constexpr std::size_t kMostNames = 256;

std::optional<std::int64_t> factor(Scale scale, std::string_view unit) {
  struct Known {
    Scale scale;
    std::string_view unit;
    std::int64_t factor;
  };
  constexpr auto kKnown = std::to_array<Known>({
      {Scale::Plain, "", 1},
      {Scale::Time, "ns", 1},
      {Scale::Bytes, "", 1},
      {Scale::Bytes, "kb", 1 << 10},
      {Scale::Bytes, "kib", 1 << 10},
      {Scale::Bytes, "mib", 1 << 20},
      {Scale::Bytes, "gib", 1 << 30},
      {Scale::Frequency, "hz", 1},
      {Scale::Frequency, "khz", 1000},
      {Scale::Frequency, "mhz", 1000000},
  });
  for (const Known& known : kKnown) {
    if (known.scale == scale && known.unit == unit) return known.factor;
  }
  return std::nullopt;
}

std::optional<std::int64_t> parse_quantity(Scale scale, std::string_view value) {
  const auto number = parse_number<std::int64_t>(take_word(value));
  const auto times = factor(scale, lower_case(trim(value)));
  const auto most = scale == Scale::Bytes ? kMostBytes : std::numeric_limits<std::int64_t>::max();
  if (number < 0 || !times || *number > most / *times) return std::nullopt;
  return *number * *times;
}

/// Says whether the line made sense. A key that is not known does.
bool take_line(std::string_view key, std::string_view value, Fdinfo& fdinfo) {
  if (key == "drm-driver") fdinfo.driver = value;
  if (key == "drm-pdev" || key == "pdev") fdinfo.pdev = value;
  if (key == "drm-client-id" || (key == "pasid" && !fdinfo.client_id)) {
    fdinfo.client_id = parse_number<std::uint64_t>(value);
    return fdinfo.client_id.has_value();
  }
  const auto store = [&](Fdinfo::Numbers& numbers, Scale scale, bool replace) {
    const auto number = parse_quantity(scale, value);
    if (!number || key.empty() || numbers.size() >= kMostNames) return false;
    if (replace || !numbers.contains(key)) numbers[std::string(key)] = *number;
    return true;
  };
  for (const Key& known : kKeys) {
    if (!strip_prefix(key, known.prefix)) continue;
    return store(fdinfo.*known.numbers, known.scale, known.prefix != "drm-memory-");
  }
  if (!strip_suffix(key, " mem")) return true;
  fdinfo.old_amdgpu = true;
  return store(fdinfo.resident_bytes, Scale::Bytes, false);
}

std::optional<std::int64_t> find(const Fdinfo::Numbers& numbers, const std::string& name) {
  const auto found = numbers.find(name);
  return found != numbers.end() ? std::optional(found->second) : std::nullopt;
}

void add_memory(const Fdinfo& fdinfo, Readings& memory) {
  Fdinfo::Numbers regions = fdinfo.resident_bytes;
  regions.insert(fdinfo.total_bytes.begin(), fdinfo.total_bytes.end());
  for (const auto& [region, bytes] : regions) {
    if (region.starts_with("vram") || region.starts_with("local")) {
      memory.add(metric("memory_dedicated_bytes"), bytes);
    } else if (region.starts_with("system") || region == "gtt" || region == "memory" ||
               region == "cpu") {
      memory.add(metric("memory_shared_bytes"), bytes);
    }
  }
}

}  // namespace

Fdinfo parse_fdinfo(std::string_view text) {
  Fdinfo fdinfo;
  if (!text.ends_with('\n')) {
    fdinfo.malformed = true;
    text = text.substr(0, text.rfind('\n') + 1);
  }
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const std::string_view key = trim(take_until(line, ':'));
    if (!take_line(key, trim(line), fdinfo)) fdinfo.malformed = true;
  }
  if (fdinfo.old_amdgpu && fdinfo.driver.empty()) fdinfo.driver = "amdgpu";
  return fdinfo;
}

ClientSample to_client(const Fdinfo& fdinfo) {
  ClientSample client;
  add_memory(fdinfo, client.readings);
  bool readable = !fdinfo.malformed;
  const auto add_engine = [&](const std::string& name, std::int64_t busy,
                              std::optional<std::int64_t> clock) {
    const auto capacity =
        std::clamp<std::int64_t>(find(fdinfo.capacity, name).value_or(1), 1, 4096);
    client.engines.push_back({.name = name,
                              .type = name,
                              .busy = busy,
                              .clock = clock,
                              .capacity = static_cast<int>(capacity)});
  };
  for (const auto& [name, busy] : fdinfo.engine_ns) add_engine(name, busy, std::nullopt);
  for (const auto& [name, cycles] : fdinfo.cycles) {
    if (fdinfo.engine_ns.contains(name)) continue;
    const auto hertz = static_cast<double>(find(fdinfo.max_hertz, name).value_or(0));
    const double at_full_speed = hertz > 0 ? static_cast<double>(cycles) / hertz * 1e9 : -1;
    if (const auto clock = find(fdinfo.total_cycles, name)) {
      add_engine(name, cycles, clock);
    } else if (at_full_speed >= 0 && at_full_speed < 9e18) {
      add_engine(name, static_cast<std::int64_t>(at_full_speed), std::nullopt);
    } else {
      readable = false;
    }
  }
  // amdgpu leaves out the engines that a client has never used.
  const bool silence_is_idle =
      fdinfo.driver == "amdgpu" && !fdinfo.old_amdgpu && !client.readings.empty();
  client.measured = readable && fdinfo.client_id && (!client.engines.empty() || silence_is_idle);
  return client;
}

}  // namespace gputally
