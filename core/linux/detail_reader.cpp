#include "core/linux/detail_reader.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <utility>

namespace gputally {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kStuckAfter{2};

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
    for (Worker& worker : workers_) {
      if (!worker.start([shared = shared_] { shared->serve(); })) continue;
      worker.wait(patience);
      break;
    }
    lock.lock();
  }
  return std::exchange(shared_->answers, {});
}

std::optional<std::uint32_t> DetailReader::stuck_on() const {
  const std::lock_guard lock(shared_->mutex);
  for (const auto& [pid, since] : shared_->reading_since) {
    if (Clock::now() - since > kStuckAfter) return pid;
  }
  return std::nullopt;
}

}  // namespace gputally
