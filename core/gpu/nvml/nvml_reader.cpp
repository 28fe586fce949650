#include "core/gpu/nvml/nvml_reader.hpp"

#include <algorithm>
#include <system_error>

namespace gputally {
namespace {

using std::chrono::seconds;

/// The very first poll waits this long for the library, so that a first report is seldom empty.
constexpr seconds kFirstDeadline{2};
constexpr seconds kSlowStart{3};
/// Without persistence mode, a driver can take half a minute to start its GPUs.
constexpr seconds kLongestStart{60};
/// The patience with a call that does not return doubles with each child that it has cost.
constexpr seconds kFirstHangPatience{15};
constexpr std::chrono::minutes kLongestHangPatience{16};
/// A child that has worked for this long makes up for the failures before it.
constexpr seconds kProvenAfter{60};

Health hung() {
  return {Status::Stalled, Cause::DriverBlocked, "a call into the NVIDIA driver has not returned"};
}

void keep_worse(Health& health, const Health& other) {
  if (other.status > health.status || health.cause == Cause::None) health = other;
}

}  // namespace

void NvmlReader::start_child(Nanos now) {
  if (dying_ && dying_->child().ending(Nanos{})) dying_.reset();
  if (dying_ || !after_failure_.due(now) || !after_absence_.due(now)) return;
  std::vector<std::string> arguments{host_root_};
  // Taking a GPU's handle opens it, so sleeping GPUs must not even be enumerated.
  if (!request_.asleep.empty()) std::ranges::copy(request_.awake, std::back_inserter(arguments));
  try {
    child_pid_ = connection_.emplace(nvml::ChildProcess::start(arguments), now).child().pid();
  } catch (const std::system_error& error) {
    const bool shortage = error.code() == std::errc::resource_unavailable_try_again;
    last_failure_ = {Status::Failed, shortage ? Cause::NoThread : Cause::Error,
                     std::string("NVML needs a process of its own: ") + error.what()};
    after_failure_.note_attempt(now);
  }
}

void NvmlReader::end_child(Health health, Nanos now) {
  connection_->child().kill();
  dying_ = std::exchange(connection_, std::nullopt);
  if (dying_->child().ending(std::chrono::milliseconds(100))) {
    dying_.reset();
    child_pid_.reset();
  }
  names_.clear();
  last_failure_.reset();
  if (health.status == Status::Ok) return;
  // A host with no NVIDIA GPU is seldom asked again. One that gains a GPU changes the request.
  const bool absent = health.status == Status::Absent && request_.awake.empty();
  (absent ? after_absence_ : after_failure_).note_attempt(now);
  last_failure_ = std::move(health);
}

NvmlReader::Rounds NvmlReader::take_rounds(Nanos now) {
  Rounds rounds{.starting = !connection_->has_library()};
  Health& health = rounds.read.health;
  std::size_t unnamed_lost = 0;
  names_.resize(connection_->gpus().size());
  for (std::size_t i = 0; i < names_.size(); ++i) {
    nvml::GpuQueue& queue = connection_->gpus()[i];
    bool is_new = false;
    const nvml::Round* round = queue.take(now, is_new);
    if (round == nullptr) {
      rounds.starting = rounds.starting || !queue.has_ever_answered();
      if (!queue.has_ever_answered()) continue;
      rounds.longest_silence = std::max(rounds.longest_silence, queue.silent_for(now));
      keep_worse(health, hung());
      continue;
    }
    ++rounds.answered;
    rounds.lost += round->lost ? 1 : 0;
    rounds.needs_restart = rounds.needs_restart || round->needs_restart;
    rounds.read.dropped += is_new ? round->rejected : 0;
    keep_worse(health, round->health);
    if (round->device.gpu.empty()) {
      unnamed_lost += round->lost ? 1 : 0;
      continue;
    }
    names_[i] = round->device.gpu;
    known_.add(round->device);
    std::ranges::copy(round->clients, std::back_inserter(rounds.read.value->clients));
  }
  for (const auto& [gpu, code] : connection_->take_xids()) known_.count_xid(names_[gpu], code);
  if (unnamed_lost > 0 && !rounds.starting &&
      !known_.mark_unnamed_lost(unnamed_lost, request_.awake, {names_.begin(), names_.end()})) {
    keep_worse(health, {Status::Failed, Cause::DriverError,
                        "the driver has lost a GPU that it cannot name"});
  }
  return rounds;
}

void NvmlReader::supervise(const Rounds& rounds, Nanos now) {
  const Nanos age = now - connection_->began();
  const Nanos patience = std::max<Nanos>(hang_patience_, kFirstHangPatience);
  const bool has_hung = rounds.longest_silence > patience ||
                        (rounds.starting && age > std::max<Nanos>(patience, kLongestStart));
  if (connection_->failure()) return end_child(*connection_->failure(), now);
  if (rounds.needs_restart) return end_child(rounds.read.health, now);
  // A child that the kernel holds cannot be replaced, and killing it would blind the other GPUs.
  if (has_hung && (rounds.answered == 0 || !connection_->child().is_stuck_in_kernel())) {
    hang_patience_ = std::min<Nanos>(patience * 2, kLongestHangPatience);
    return end_child(hung(), now);
  }
  if (age < kProvenAfter || rounds.answered < names_.size() || rounds.starting) return;
  // GPUs that have been reset answer only to a new process.
  if (rounds.lost == names_.size()) return end_child({}, now);
  hang_patience_ = {};
  after_failure_.reset();
  after_absence_.reset();
}

Read<GpuReading> NvmlReader::read_child() {
  const bool is_first = !std::exchange(has_read_, true);
  connection_->exchange(is_first ? std::max<Nanos>(deadline_, kFirstDeadline) : deadline_);
  const Nanos now = monotonic_now();
  const Nanos age = now - connection_->began();
  Rounds rounds = take_rounds(now);
  Health& health = rounds.read.health;
  if (rounds.starting) {
    const Health starting{Status::Absent, Cause::Starting, "the NVIDIA driver is still starting"};
    keep_worse(health, last_failure_.value_or(age > kLongestStart ? hung() : starting));
  } else if (!connection_->failure()) {
    last_failure_.reset();
  }
  if (connection_->start_took() > kSlowStart) {
    keep_worse(health,
               {Status::Ok, Cause::SlowStart,
                "the NVIDIA driver took seconds to start, as it does without persistence mode"});
  }
  supervise(rounds, now);
  if (!connection_ && last_failure_) health = *last_failure_;
  return std::move(rounds.read);
}

Read<GpuReading> NvmlReader::read(const NvmlRequest& request) {
  const Nanos now = monotonic_now();
  if (request != request_) {
    request_ = request;
    if (connection_) end_child({}, now);
    after_failure_.reset();
    after_absence_.reset();
  }
  Read<GpuReading> read{GpuReading{}};
  if (!request.released_by.empty()) {
    read.health = {Status::Absent, Cause::Released,
                   "the driver is let go while " + request.released_by + " exists"};
  } else if (request.asleep.empty() || !request.awake.empty()) {
    if (!connection_) start_child(now);
    if (connection_) {
      read = read_child();
    } else {
      read.health = last_failure_.value_or(hung());
    }
  }
  read.value->devices = known_.take_devices();
  if (!request.foreign_pids) return read;

  // The list of another PID namespace says nothing about the holders in this one.
  for (ClientSample& client : read.value->clients) client.foreign = true;
  for (DeviceSample& device : read.value->devices) {
    device.lists_clients = false;
    if (device.use) device.use->has_unlisted_work = true;
  }
  if (read.health.status == Status::Ok) {
    read.health = {
        Status::Ok, Cause::PidNamespace,
        "GPU memory is shown under the owner `unknown`: run gputally in the host PID namespace"};
  }
  return read;
}

}  // namespace gputally
