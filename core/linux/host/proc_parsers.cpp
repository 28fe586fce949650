#include "core/linux/host/proc_parsers.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::int64_t kKernelThreadFlag = 0x00200000;  // PF_KTHREAD

/// Absent unless it is small enough to be added and scaled without overflow.
std::optional<std::int64_t> parse_count(std::string_view word, unsigned bits) {
  const auto number = parse_number<std::int64_t>(word);
  return number >= 0 && number < (std::int64_t{1} << bits) ? number : std::nullopt;
}

}  // namespace

std::optional<ProcStat> parse_stat(std::string_view text) {
  // The name may hold anything, brackets too: it ends at the last one.
  const auto open = text.find('(');
  const auto close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  std::array<std::string_view, 29> fields;  // Numbered as in proc(5).
  std::string_view rest = text.substr(close + 1);
  for (std::size_t i = 3; i < fields.size(); ++i) fields.at(i) = take_word(rest);

  const auto flags = parse_count(fields[9], 32);
  const auto user = parse_count(fields[14], 38);
  const auto system = parse_count(fields[15], 38);
  const auto threads = parse_count(fields[20], 32);
  const auto start = parse_count(fields[22], 38);
  const auto rss = parse_count(fields[24], 44);
  if (!flags || !user || !system || !threads || !start || !rss) return std::nullopt;
  return ProcStat{.comm = std::string(text.substr(open + 1, close - open - 1)),
                  .parent = parse_number<std::uint32_t>(fields[4]).value_or(0),
                  .zombie = fields[3] == "Z" || fields[3] == "X",
                  .kernel_thread = (*flags & kKernelThreadFlag) != 0,
                  .major_faults = parse_count(fields[12], 62).value_or(0),
                  .cpu_ticks = *user + *system,
                  .threads = *threads,
                  .start_ticks = *start,
                  .rss_pages = *rss,
                  .image = stable_hash(fields[27]) ^ stable_hash(fields[28])};
}

std::optional<std::int64_t> parse_run_delay(std::string_view text) {
  take_word(text);
  const auto delay = parse_count(take_word(text), 62);
  // With accounting off the kernel prints three zeros, but every task has run at least once.
  return parse_count(take_word(text), 62) > 0 ? delay : std::nullopt;
}

std::optional<std::int64_t> parse_pressure(std::string_view text) {
  std::string_view line = find_keyed(text, "some").value_or("");
  std::string_view word = take_word(line);
  const auto percent = strip_prefix(word, "avg10=") ? parse_number<double>(word) : std::nullopt;
  if (!(percent >= 0 && percent <= 100)) return std::nullopt;
  return std::llround(*percent * 1000);
}

std::optional<NetworkBytes> parse_net_dev(std::string_view text) {
  std::optional<NetworkBytes> sums;
  for (int lines = 0; !text.empty() && lines < 32768; ++lines) {
    std::string_view line = take_until(text, '\n');
    const auto colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    line.remove_prefix(colon + 1);
    const auto received = parse_count(take_word(line), 60);
    for (int skipped = 0; skipped < 7; ++skipped) take_word(line);
    const auto sent = parse_count(take_word(line), 60);
    if (!sums) sums.emplace();
    if (!received || !sent || std::max(sums->received, sums->sent) >> 62 != 0) return std::nullopt;
    sums->received += *received;
    sums->sent += *sent;
  }
  return sums;
}

std::uint64_t parse_namespace_link(std::string_view link) {
  take_until(link, '[');
  return parse_number<std::uint64_t>(take_until(link, ']')).value_or(0);
}

std::optional<std::uint32_t> parse_device_number(std::string_view text, std::string_view name) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (line.starts_with("Block")) break;
    const std::string_view number = take_word(line);
    if (trim(line) == name) return parse_number<std::uint32_t>(number);
  }
  return std::nullopt;
}

std::vector<CgroupLine> parse_cgroup_lines(std::string_view text) {
  std::vector<CgroupLine> lines;
  while (!text.empty()) {
    // Only the first two colons separate: a path may hold more.
    std::string_view path = take_until(text, '\n');
    const std::string_view hierarchy = take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    strip_suffix(path, " (deleted)");
    if (path.starts_with('/')) lines.push_back({hierarchy, controllers, path});
  }
  return lines;
}

std::string_view find_variable(std::string_view text, std::string_view name) {
  while (!text.empty()) {
    std::string_view entry = take_until(text, '\0');
    if (take_until(entry, '=') == name) return entry;
  }
  return {};
}

bool lists(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    if (take_until(list, ',') == item) return true;
  }
  return false;
}

std::vector<Mount> parse_mountinfo(std::string_view text) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 6 || words.end() - dash < 4) continue;
    mounts.push_back(
        {std::string(words[3]), std::string(words[4]), std::string(dash[1]), std::string(dash[3])});
  }
  return mounts;
}

}  // namespace gputally
