#include "core/gpu/nvml/child/use_reader.hpp"

#include <algorithm>

namespace gputally::nvml {
namespace {

using std::chrono::microseconds;

/// The driver keeps about this much history.
constexpr std::chrono::milliseconds kRingSpan{12000};
/// The driver may tick as seldom as this, so a shorter window can be empty under full load.
constexpr std::chrono::seconds kLongestTick{1};
/// A record may be newer than the device's ticks by the time that the calls between them took.
constexpr std::uint64_t kMostMicrosecondsAhead = 60'000'000;
constexpr int kMostFailedRounds = 3;

std::uint64_t in_microseconds(Nanos time) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(time / microseconds(1), 0));
}

/// The mean share of the ticks after `from`, up to and including `until`.
double mean_share(const History& history, std::uint64_t from, std::uint64_t until) {
  double sum = 0;
  int count = 0;
  const auto& ticks = history.percent_by_time;
  for (auto tick = ticks.upper_bound(from); tick != ticks.end() && tick->first <= until; ++tick) {
    sum += tick->second;
    ++count;
  }
  return count > 0 ? sum / count / 100 : 0;
}

}  // namespace

bool UseReader::gives_up(Code code) {
  if (code == Code::Success || is_unsupported(code) || is_refusal(code)) return false;
  has_failed_call_ = true;
  failed_rounds_ = std::min(failed_rounds_ + 1, kMostFailedRounds + 1);
  return failed_rounds_ <= kMostFailedRounds;
}

std::optional<UseReader::Histories> UseReader::read_histories(GpuCalls& gpu) {
  Histories histories;
  for (std::size_t i = 0; i < kEngines.size(); ++i) {
    History& history = histories.at(i);
    history = lacks_history_.at(i) ? History{Code::NotSupported}
                                   : read_history(gpu, kEngines.at(i).history);
    lacks_history_.at(i) = is_unsupported(history.code);
    if (gives_up(history.code)) return std::nullopt;
  }
  return histories;
}

ProcessRecords UseReader::read_records(GpuCalls& gpu, std::uint64_t cursor) {
  const auto call = [&](bool older) {
    return older ? read_process_samples(gpu, cursor) : read_process_use(gpu, cursor);
  };
  ProcessRecords found = call(uses_older_call_);
  if (found.code == Code::Success) return found;
  ProcessRecords other = call(!uses_older_call_);
  if (is_unsupported(other.code)) return found;
  // The older call knows fewer engines, so it serves only while the newer one does not.
  if (is_unsupported(found.code)) uses_older_call_ = !uses_older_call_;
  return other;
}

std::uint64_t UseReader::add_records(const ProcessRecords& found, std::uint64_t cursor,
                                     std::uint64_t latest_possible, UseWindow& window) {
  std::uint64_t newest = 0;
  std::map<std::uint32_t, int> counts;
  for (const ProcessRecord& record : found.records) {
    if (record.pid == 0 || record.time <= cursor) continue;
    if (std::ranges::max(record.percent) > 100 || record.time > latest_possible) {
      ++window.rejected;
      continue;
    }
    newest = std::max(newest, record.time);
    // A driver gives one record for a process. Should it give several, they are averaged.
    const int count = ++counts[record.pid];
    auto& shares = window.by_pid[record.pid];
    for (std::size_t i = 0; i < shares.size(); ++i) {
      shares.at(i) += (record.percent.at(i) / 100.0 - shares.at(i)) / count;
    }
  }
  return newest;
}

void UseReader::add_instant_figures(GpuCalls& gpu, const Histories& histories, bool has_ticks,
                                    DeviceUse& use) const {
  const auto raise = [&](std::size_t engine, unsigned percent) {
    if (percent > 100) return;
    double& share = use.shares[kEngines.at(engine).type];
    share = std::max(share, percent / 100.0);
  };
  const auto is_silent = [&](std::size_t engine) {
    return !has_ticks || histories.at(engine).code != Code::Success;
  };
  Utilization rates{};
  const bool needs_rates = is_silent(0) || is_silent(1) || histories[0].percent_by_time.empty();
  if (needs_rates && gpu.ask({"nvmlDeviceGetUtilizationRates"}, &rates)) {
    if (is_silent(0) || histories[0].percent_by_time.empty()) raise(0, rates.gpu);
    if (is_silent(1)) raise(1, rates.memory);
  }
  unsigned percent = 0;
  unsigned period = 0;
  if (is_silent(2) && gpu.ask({"nvmlDeviceGetEncoderUtilization"}, &percent, &period))
    raise(2, percent);
  if (is_silent(3) && gpu.ask({"nvmlDeviceGetDecoderUtilization"}, &percent, &period))
    raise(3, percent);
  // A history that has had ticks, and has none now, is that of a GPU at rest.
  use.whole_window = has_had_ticks_ && histories[0].code == Code::Success &&
                     (has_ticks || histories[0].percent_by_time.empty());
}

std::optional<UseWindow> UseReader::read(GpuCalls& gpu, Nanos now) {
  has_failed_call_ = false;
  const auto histories = read_histories(gpu);
  if (!histories) return std::nullopt;
  const auto* leader = std::ranges::find_if(
      *histories, [](const History& history) { return !history.percent_by_time.empty(); });
  const std::uint64_t newest =
      leader != histories->end() ? leader->percent_by_time.rbegin()->first : 0;
  const Nanos span = std::min<Nanos>(last_ ? now - last_->device.until : kLongestTick, kRingSpan);

  // The cursor is placed anew at the start, and after the driver's clock has stepped back.
  const std::uint64_t wall_time = in_microseconds(unix_now());
  std::uint64_t cursor = cursor_ > wall_time + kMostMicrosecondsAhead && newest == 0 ? 0 : cursor_;
  const bool stepped_back = newest != 0 && newest < last_newest_;
  if (newest != 0 && (cursor == 0 || stepped_back))
    cursor = newest - std::min(newest, in_microseconds(span));
  const bool has_ticks = newest > cursor;
  if (!has_ticks && last_ && span < kLongestTick) return last_;
  has_had_ticks_ = has_had_ticks_ || has_ticks;

  const ProcessRecords records = read_records(gpu, cursor);
  if (gives_up(records.code)) return std::nullopt;
  if (!has_failed_call_) failed_rounds_ = 0;
  UseWindow window{.device = {.from = now - span, .until = now, .sampled = true},
                   .engine_count = uses_older_call_ ? kOlderEngines : kEngines.size(),
                   .names = records.code};
  const std::uint64_t latest_possible =
      (has_ticks ? newest : std::max(wall_time, cursor)) + kMostMicrosecondsAhead;
  const std::uint64_t newest_record = add_records(records, cursor, latest_possible, window);
  if (!last_ && cursor != 0) {
    // A process that was named shortly before gputally looked must not pass for one that never is.
    UseWindow ring;
    add_records(read_records(gpu, 0), 0, latest_possible, ring);
    for (const auto& [pid, shares] : ring.by_pid) window.by_pid.try_emplace(pid);
  }
  for (std::size_t i = 0; i < kEngines.size(); ++i) {
    const History& history = histories->at(i);
    window.rejected += history.rejected;
    if (history.code != Code::Success || !has_had_ticks_) continue;
    window.device.shares[kEngines.at(i).type] = mean_share(history, cursor, newest);
  }
  add_instant_figures(gpu, *histories, has_ticks, window.device);

  // The cursor moves at every poll, for an old one would water the next means down.
  const auto monotonic = static_cast<std::int64_t>(in_microseconds(now));
  const auto latest = static_cast<std::int64_t>(std::max(has_ticks ? newest : 0, newest_record));
  if (latest > 0) clock_offset_ = latest - monotonic - kLongestTick / microseconds(1);
  cursor_ = has_ticks ? newest : std::max(cursor, newest_record);
  if (!has_ticks && clock_offset_) {
    cursor_ = std::max(
        cursor_, static_cast<std::uint64_t>(std::max<std::int64_t>(monotonic + *clock_offset_, 0)));
  }
  last_newest_ = newest;
  last_ = window;
  last_->rejected = 0;
  return window;
}

std::vector<ClientSample> to_clients(const std::string& gpu, const ProcessList& list,
                                     const UseWindow* window) {
  std::vector<ClientSample> clients;
  for (const auto& [pid, process] : list.by_pid) {
    ClientSample& client = clients.emplace_back(ClientSample{gpu, std::to_string(pid), pid});
    client.readings.set(metric("memory_dedicated_bytes"), process.bytes);
    client.readings.set(metric("graphics_only"), process.computes ? 0 : 1);
    if (window == nullptr || window->names != Code::Success) continue;
    const auto record = window->by_pid.find(pid);
    client.named = record != window->by_pid.end();
    // Any work that is named while an MPS client is there may be that client's.
    client.measured = client.named || !process.is_mps_client || window->by_pid.empty();
    for (std::size_t i = 0; client.measured && i < window->engine_count; ++i) {
      const char* type = kEngines.at(i).type;
      client.engines.push_back(
          {.name = type, .type = type, .share = client.named ? record->second.at(i) : 0});
    }
  }
  return clients;
}

}  // namespace gputally::nvml
