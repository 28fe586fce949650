#include "core/linux/naming/detail_reader.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "core/linux/host/proc_parsers.hpp"

namespace gputally {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kStuckAfter{2};

/// Whether a launcher of training ranks, or Jupyter, has started the process. No value is kept.
bool names_peers(std::string_view environment) {
  constexpr std::array kKeys{"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "JPY_PARENT_PID"};
  return std::ranges::any_of(
      kKeys, [&](const char* key) { return !find_variable(environment, key).empty(); });
}

}  // namespace

struct DetailReader::Shared {
  Shared(std::shared_ptr<const Directory> directory, Frameworks clues)
      : proc(std::move(directory)), frameworks(std::move(clues)) {}

  const std::shared_ptr<const Directory> proc;
  const Frameworks frameworks;

  std::mutex mutex;
  std::deque<Request> queue;
  std::vector<Answer> answers;
  std::map<std::uint32_t, Clock::time_point> reading_since;

  [[nodiscard]] Answer read(const Request& request) const {
    Answer answer{request};
    const auto directory = proc->below(std::to_string(request.key.pid));
    if (!directory) return answer;
    const auto text = [&](Result<std::string> file) {
      answer.denied = answer.denied || file.error().denied();
      answer.oversized = answer.oversized || file.error().code == EFBIG;
      return std::move(file).or_empty();
    };
    answer.exe = text(directory->read_link("exe"));
    answer.cwd = text(directory->read_link("cwd"));
    answer.framework = frameworks.from_arguments(text(directory->read("cmdline", kLargeFile)));
    if (request.with_environment)
      answer.has_peers = names_peers(directory->read("environ").or_empty());
    if (request.with_libraries) {
      Framework mapped = frameworks.from_maps(text(directory->read("maps", kLargeFile)));
      if (mapped.rank > answer.framework.rank) answer.framework = std::move(mapped);
    }
    return answer;
  }

  void serve() {
    std::unique_lock lock(mutex);
    while (!queue.empty()) {
      const Request request = queue.front();
      queue.pop_front();
      reading_since[request.key.pid] = Clock::now();
      lock.unlock();
      Answer answer = read(request);
      lock.lock();
      reading_since.erase(request.key.pid);
      answers.push_back(std::move(answer));
    }
  }
};

DetailReader::DetailReader(std::shared_ptr<const Directory> proc, Frameworks frameworks)
    : shared_(std::make_shared<Shared>(std::move(proc), std::move(frameworks))) {}

DetailReader::~DetailReader() {
  const std::lock_guard lock(shared_->mutex);
  shared_->queue.clear();
}

std::vector<DetailReader::Answer> DetailReader::exchange(const std::vector<Request>& requests,
                                                         Nanos patience) {
  std::unique_lock lock(shared_->mutex);
  shared_->queue.insert(shared_->queue.end(), requests.begin(), requests.end());
  if (!shared_->queue.empty()) {
    lock.unlock();
    for (auto& worker : workers_) {
      if (worker.busy()) continue;
      const auto serve = [shared = shared_] {
        shared->serve();
        return true;
      };
      // The end of an earlier, late turn says nothing of the requests that are queued now.
      if (worker.owes_answer()) worker.run(patience, serve);
      no_thread_ = worker.run(patience, serve).no_thread;
      break;
    }
    lock.lock();
  }
  return std::exchange(shared_->answers, {});
}

Health DetailReader::health() const {
  if (no_thread_) return no_thread_health();
  const std::lock_guard lock(shared_->mutex);
  for (const auto& [pid, since] : shared_->reading_since) {
    if (Clock::now() - since <= kStuckAfter) continue;
    return {Status::Stalled, Cause::Blocked,
            "the cmdline or maps of process " + std::to_string(pid) + " blocks"};
  }
  return {};
}

}  // namespace gputally
