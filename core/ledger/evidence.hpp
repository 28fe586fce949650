#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/model/gpu_samples.hpp"

// The rule of evidence, for every driver: a device's own figure is compared with what its clients
// explain, over the same window, on every engine. docs/gpus.md has it as a table.

namespace gputally {

/// Busy shares from 0 to 1, by engine type.
using Shares = std::map<std::string, double>;

/// What a device's own figure shows of one window.
enum class DeviceWork : std::uint8_t {
  Unknown,         ///< The device has no figure.
  NoneSeen,        ///< The figure is 0, but is that of one instant.
  Quiet,           ///< Nothing happened in the whole window.
  Explained,       ///< There was work, and clients account for it.
  BrieflyUnnamed,  ///< Nobody is named for the work, as happens now and then to a busy client.
  Unexplained,     ///< Nobody is named for the work.
};

/// What is known of one GPU, or of one partition of it, in one snapshot.
struct Evidence {
  DeviceWork work = DeviceWork::Unknown;
  std::optional<DeviceUse> own;
  /// How many clients it had throughout the window. It is 0 if there may have been others.
  std::size_t client_count = 0;
  double slice = 1;  ///< Its share of the whole GPU.
  /// The device drew more power, while its use was not measured, than it does at rest.
  bool drew_power_in_gap = false;

  [[nodiscard]] bool sampled() const { return own && own->sampled; }
  [[nodiscard]] bool shows_work() const { return work >= DeviceWork::Explained; }
};

/// What was seen of some of a device's clients, such as those of one owner.
struct ClientsSeen {
  std::size_t count = 0;
  bool worked = false;
  bool named = false;     ///< A driver that samples has a record of one of them.
  bool measured = true;   ///< The driver can tell the use of each of them.
  bool complete = true;   ///< The driver has told it, for this window.
  bool one_left = false;  ///< A process of theirs called the driver and left since the last poll.
};

/// What a window says of some clients. Of two verdicts on parts of one holder, the higher holds.
enum class Verdict : std::uint8_t {
  Idle,
  SilentBesideOthers,  ///< Others worked, and the driver's sampling may have missed these.
  NotRuledOut,         ///< There was work that is most likely a neighbour's.
  NoEvidence,
  MayHaveWorked,
  Named,  ///< The driver saw them, too briefly for a figure.
  Working,
};

/// Whether a share that a driver has rounded to whole percents may be `active_percent` or more.
bool may_be_work(double share, double active_percent);

/// `named` is the sum of the clients' shares. It never gives DeviceWork::BrieflyUnnamed.
DeviceWork compare_use(const std::optional<DeviceUse>& own, const Shares& named,
                       double active_percent);

/// Whether the device's own figure is that of `clients` alone.
bool are_only_holders(const Evidence& device, const ClientsSeen& clients);

Verdict judge_clients(const Evidence& device, const ClientsSeen& clients);

double busiest_share(const Shares& shares);

}  // namespace gputally
