#include "core/engine/source_states.hpp"

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kMostUnreadLines = 100;

}  // namespace

void SourceStates::set_health(State& state, const Health& health) {
  const Health before = std::exchange(state.sample.health, health);
  const bool changed = health.status != before.status || health.cause != before.cause;
  // Most hosts lack some kind of GPU, and many kernels keep no pressure figures.
  const bool unremarkable =
      !state.ever_read && (health.status == Status::Absent || health.cause == Cause::PressureOff);
  if (!changed || unremarkable || lines_.size() >= kMostUnreadLines) return;
  std::string line = state.sample.name + ": ";
  line += catalogue::kStatuses.at(static_cast<std::size_t>(health.status));
  if (!health.reason.empty()) line += ": " + printable(health.reason);
  // Missing privileges are one matter, however many sources feel it.
  if (health.status == Status::Denied && denial_) {
    lines_[*denial_].second += ". " + line;
    return;
  }
  if (health.status == Status::Denied) denial_ = lines_.size();
  const bool fine = health.status == Status::Ok || health.status == Status::Absent;
  lines_.emplace_back(fine ? Severity::Info : Severity::Warning, std::move(line));
}

void SourceStates::begin(std::string_view source) {
  const std::lock_guard lock(mutex_);
  std::size_t place = 0;
  while (place < states_.size() && states_[place].sample.name != source) ++place;
  if (place == states_.size()) states_.push_back({{.name = std::string(source)}});
  reading_ = place;
  began_ = monotonic_now();
}

void SourceStates::end(const Health& health, std::int64_t dropped) {
  const std::lock_guard lock(mutex_);
  State& state = states_.at(std::exchange(reading_, std::nullopt).value());
  stalled_ = false;
  set_health(state, health);
  state.ever_read = true;
  state.sample.duration = monotonic_now() - began_;
  state.sample.dropped += dropped;
  samples_.push_back(state.sample);
}

std::vector<SourceSample> SourceStates::take_samples() {
  const std::lock_guard lock(mutex_);
  return std::exchange(samples_, {});
}

LogLines SourceStates::take_lines() {
  const std::lock_guard lock(mutex_);
  denial_.reset();
  return std::exchange(lines_, {});
}

std::vector<SourceSample> SourceStates::mark_stalled() {
  const std::lock_guard lock(mutex_);
  if (!reading_) return {};
  stalled_ = true;
  State& state = states_[*reading_];
  set_health(state,
             {Status::Stalled, Cause::Blocked, "a read has not returned; all rows wait for it"});
  state.sample.duration.reset();
  return {state.sample};
}

bool SourceStates::still_stalled() const {
  const std::lock_guard lock(mutex_);
  return stalled_;
}

}  // namespace gputally
