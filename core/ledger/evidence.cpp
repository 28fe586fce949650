#include "core/ledger/evidence.hpp"

#include <algorithm>

namespace gputally {
namespace {

/// A GPU at rest still has some traffic, such as that of the tools that watch it.
constexpr double kRestingBytesPerSecond = 20e6;

/// Two figures for the same work never agree exactly, as their windows differ a little.
constexpr double kLeastExplainedPart = 0.75;
constexpr double kNoiseShare = 0.05;

bool explains(double named, double own, bool sampled) {
  // A driver that samples names a client that is busy for a share s in about s of its ticks.
  const double expected = sampled ? own * own : own;
  return named > 0 && named >= expected * kLeastExplainedPart - kNoiseShare;
}

}  // namespace

double busiest_share(const Shares& shares) {
  double busiest = 0;
  for (const auto& [type, share] : shares) busiest = std::max(busiest, share);
  return busiest;
}

bool may_be_work(double share, double active_percent) {
  return share > 0 && share * 100 + 1 >= active_percent;
}

DeviceWork compare_use(const std::optional<DeviceUse>& own, const Shares& named,
                       double active_percent) {
  if (!own || own->shares.empty()) return DeviceWork::Unknown;
  const double any_named = busiest_share(named);
  const bool copying = own->traffic_bytes_s > kRestingBytesPerSecond;
  bool worked = copying || may_be_work(any_named, active_percent);
  bool explained = !copying || any_named > 0;
  for (const auto& [type, share] : own->shares) {
    if (!may_be_work(share, active_percent)) continue;
    worked = true;
    const auto same = named.find(type);
    const double on_engine = same != named.end() ? same->second : 0;
    explained = explained &&
                (type == kMemoryEngine
                     ? any_named > 0
                     : explains(type == kAnyEngine ? any_named : on_engine, share, own->sampled));
  }
  if (!worked) return own->whole_window ? DeviceWork::Quiet : DeviceWork::NoneSeen;
  return explained ? DeviceWork::Explained : DeviceWork::Unexplained;
}

bool are_only_holders(const Evidence& device, const ClientsSeen& clients) {
  // Other drivers' own figures may stick at 100 % with nothing running.
  return device.sampled() && device.work != DeviceWork::Unknown && clients.count > 0 &&
         clients.count == device.client_count;
}

Verdict judge_clients(const Evidence& device, const ClientsSeen& clients) {
  if (clients.worked) return Verdict::Working;
  if (device.work == DeviceWork::Quiet) return Verdict::Idle;
  if (device.shows_work() && are_only_holders(device, clients)) return Verdict::Working;
  if (device.shows_work() && clients.named) return Verdict::Named;
  if (device.work == DeviceWork::Unexplained) return Verdict::MayHaveWorked;
  if (device.shows_work() && !clients.measured) return Verdict::MayHaveWorked;
  // A counter goes with its process, while a driver that samples keeps the record.
  if (clients.one_left && !device.sampled()) return Verdict::MayHaveWorked;
  if (!clients.complete) return Verdict::NoEvidence;
  if (device.work == DeviceWork::BrieflyUnnamed) return Verdict::NotRuledOut;
  if (!device.sampled()) return Verdict::Idle;
  if (device.work == DeviceWork::Unknown) return Verdict::NoEvidence;
  return device.shows_work() ? Verdict::SilentBesideOthers : Verdict::Idle;
}

}  // namespace gputally
