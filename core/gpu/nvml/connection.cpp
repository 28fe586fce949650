#include "core/gpu/nvml/connection.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/support/text.hpp"

namespace gputally::nvml {
namespace {

constexpr std::size_t kMostWaitingXids = 4096;

Health child_failure(const std::string& what) {
  return {Status::Failed, Cause::ChildEnded,
          "the process that runs NVML " + what + "; gputally starts another"};
}

}  // namespace

void Connection::take_reply(std::string_view line) {
  Reply reply = parse_reply(line);
  if (reply.round) attaching_took_ = std::max(attaching_took_, reply.duration);
  if (reply.failure) {
    failure_ = std::move(reply.failure);
  } else if (reply.gpu_count && !std::exchange(has_library_, true)) {
    gpus_.resize(*reply.gpu_count);
    library_took_ = reply.duration;
  } else if (reply.xid && reply.gpu < gpus_.size()) {
    if (xids_.size() < kMostWaitingXids) xids_.push_back({reply.gpu, *reply.xid});
  } else if (!reply.round || reply.gpu >= gpus_.size() ||
             !gpus_[reply.gpu].receive(std::move(*reply.round), monotonic_now())) {
    throw std::invalid_argument("nobody asked for it");
  }
}

bool Connection::take_replies(Nanos patience) {
  const auto bytes = child_->receive(patience);
  if (!bytes) {
    const auto ending = child_->ending(std::chrono::milliseconds(200));
    failure_ = child_failure(ending ? "has ended with " + *ending : "has ended");
    return false;
  }
  unfinished_line_ += *bytes;
  try {
    std::string_view rest = unfinished_line_;
    while (contains(rest, "\n") && !failure_) take_reply(take_until(rest, '\n'));
    unfinished_line_.erase(0, unfinished_line_.size() - rest.size());
    if (unfinished_line_.size() > kLongestReply) throw std::invalid_argument("longer than 4 MiB");
  } catch (const std::invalid_argument& error) {
    failure_ = child_failure(std::string("gave a bad reply (") + error.what() + ')');
  }
  return !bytes->empty();
}

void Connection::exchange(Nanos deadline) {
  const Nanos limit = monotonic_now() + deadline;
  const auto has_time = [&] { return !failure_ && monotonic_now() < limit; };
  while (has_time() && take_replies(Nanos{})) {
  }
  while (has_time() && !has_library_) take_replies(limit - monotonic_now());
  if (failure_ || !has_library_) return;

  std::string requests(1, static_cast<char>(kEventsRequest));
  std::vector<const GpuQueue*> awaited;
  for (std::size_t i = 0; i < gpus_.size(); ++i) {
    const GpuQueue::Plan plan = gpus_[i].plan(monotonic_now(), deadline);
    if (plan.ask) requests += static_cast<char>(i);
    if (plan.wait) awaited.push_back(&gpus_[i]);
  }
  child_->send(requests);
  while (has_time() && !std::ranges::all_of(awaited, &GpuQueue::has_round)) {
    take_replies(limit - monotonic_now());
  }
}

}  // namespace gputally::nvml
