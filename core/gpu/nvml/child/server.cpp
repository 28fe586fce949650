#include "core/gpu/nvml/child/server.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/gpu/nvml/child/gpu_reader.hpp"
#include "core/gpu/nvml/child/platform.hpp"

namespace gputally::nvml {
namespace {

constexpr int kMostEventsAtOnce = 256;
/// A library that has grown by this much since its start is taken to leak.
constexpr Resources kLeak{std::size_t{256} << 20U, 512};
constexpr std::chrono::seconds kLeakCheckPeriod{1};

/// The main thread takes requests, and makes no call into the library, so it always sees the parent
/// go. Each GPU has a thread of its own, and one more starts the library and then takes its events.
class Server {
 public:
  explicit Server(const std::vector<std::string>& arguments)
      : host_root_(arguments.front()), addresses_(arguments.begin() + 1, arguments.end()) {}

  [[noreturn]] void run() {
    start_thread([this] { start_library(); });
    for (std::string requests; !(requests = receive_requests()).empty();) {
      for (const char request : requests) {
        Queue& queue = queues_.at(static_cast<unsigned char>(request));
        const std::lock_guard lock(queue.mutex);
        ++queue.waiting;
        queue.asked.notify_one();
      }
      check_for_leaks();
    }
    end_child();
  }

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable asked;
    int waiting = 0;
    std::atomic<Device> handle = nullptr;
  };

  void reply(Reply reply) {
    const std::string line = to_line(std::move(reply));
    const std::lock_guard lock(reply_mutex_);
    send_reply(line);
  }

  [[noreturn]] void fail(Health health) {
    reply({.failure = std::move(health)});
    end_child();
  }

  template <typename Work>
  void start_thread(Work work) {
    try {
      std::thread(std::move(work)).detach();
    } catch (const std::system_error&) {
      fail({Status::Failed, Cause::NoThread,
            "cannot start a thread: raise the limit on processes or tasks"});
    }
  }

  void await_request(unsigned number) {
    Queue& queue = queues_.at(number);
    std::unique_lock lock(queue.mutex);
    queue.asked.wait(lock, [&] { return queue.waiting > 0; });
    --queue.waiting;
  }

  void check_for_leaks() {
    if (gpus_to_start_ > 0 || monotonic_now() < next_leak_check_) return;
    next_leak_check_ = monotonic_now() + kLeakCheckPeriod;
    const Resources now = resources_in_use();
    if (!at_start_) at_start_ = now;
    if (now.bytes > at_start_->bytes + kLeak.bytes ||
        now.descriptors > at_start_->descriptors + kLeak.descriptors) {
      fail({Status::Failed, Cause::ChildEnded,
            "NVML leaks memory or descriptors; gputally starts it anew"});
    }
  }

  void start_library() {
    const Nanos began = monotonic_now();
    std::string why;
    library_ = Library::load(host_root_, why);
    if (!library_) fail({Status::Absent, Cause::NoLibrary, why});
    Code code = library_->call({"nvmlInit_v2", "nvmlInit"});
    auto count = static_cast<unsigned>(addresses_.size());
    if (code == Code::Success && count == 0) {
      code = library_->call({"nvmlDeviceGetCount_v2", "nvmlDeviceGetCount"}, &count);
    }
    if (code != Code::Success) fail(explain(code));
    count = std::min(count, kMostGpus);
    if (library_->call({"nvmlEventSetCreate"}, &events_) != Code::Success) events_ = nullptr;
    gpus_to_start_ = count;
    for (unsigned gpu = 0; gpu < count; ++gpu) start_thread([this, gpu] { serve_gpu(gpu); });
    reply({.duration = monotonic_now() - began, .gpu_count = count});
    while (events_ != nullptr) {
      await_request(kEventsRequest);
      forward_events(count);
    }
  }

  void forward_events(unsigned count) {
    for (int i = 0; i < kMostEventsAtOnce; ++i) {
      Event event{};
      if (library_->call({"nvmlEventSetWait_v2", "nvmlEventSetWait"}, events_, &event, 0U) !=
          Code::Success)
        return;
      for (unsigned gpu = 0; gpu < count && event.type == kXidEvent; ++gpu) {
        if (queues_.at(gpu).handle != event.device) continue;
        reply({.gpu = gpu, .xid = static_cast<std::int64_t>(event.data)});
      }
    }
  }

  Code take_handle(unsigned gpu, Device& handle) const {
    if (addresses_.empty()) {
      return library_->call({"nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex"}, gpu,
                            &handle);
    }
    return library_->call({"nvmlDeviceGetHandleByPciBusId_v2"}, addresses_[gpu].c_str(), &handle);
  }

  void serve_gpu(unsigned gpu) {
    std::optional<GpuReader> reader;
    bool logs_xids = false;
    for (bool is_first = true;; is_first = false) {
      await_request(gpu);
      Reply answer{.gpu = gpu};
      if (!reader) {
        const Nanos began = monotonic_now();
        Device handle = nullptr;
        const Code code = take_handle(gpu, handle);
        answer.duration = monotonic_now() - began;
        if (code == Code::Success) {
          queues_.at(gpu).handle = handle;
          reader.emplace(*library_, handle, has_performance_counters());
          logs_xids = events_ != nullptr && library_->call({"nvmlDeviceRegisterEvents"}, handle,
                                                           kXidEvent, events_) == Code::Success;
        } else {
          const bool lost = code == Code::GpuIsLost;
          answer.round = {.health = lost ? Health{} : explain(code),
                          .lost = lost,
                          .needs_restart = code == Code::Uninitialized};
        }
      }
      if (reader) answer.round = reader->read();
      if (logs_xids) answer.round->device.readings.set(metric("xids_total"), 0);
      if (is_first) --gpus_to_start_;
      reply(answer);
    }
  }

  const std::string host_root_;
  const std::vector<std::string> addresses_;
  std::optional<Library> library_;
  EventSet events_ = nullptr;
  std::array<Queue, kMostGpus + 1> queues_;
  std::mutex reply_mutex_;
  std::atomic<unsigned> gpus_to_start_ = 1;
  std::optional<Resources> at_start_;
  Nanos next_leak_check_{};
};

}  // namespace

void serve_nvml(const std::vector<std::string>& arguments) {
  isolate_child();
  Server(arguments).run();
}

}  // namespace gputally::nvml
