#include "mps_daemon.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace gputally::hardware {

MpsDaemon::MpsDaemon(std::string gpu_uuid, std::string log)
    : gpu_uuid_(std::move(gpu_uuid)), log_(std::move(log)) {
  // The folder is under /tmp because a socket's path must be short.
  if (::mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot write to /tmp");
  daemon_.emplace([&](const Channel&) {
    join();
    become({kProgram, "-f"}, log_, log_);
  });
  // A client that finds no daemon runs without MPS, and does not say so.
  const Micros deadline = boot_time() + 5 * kSecond;
  while (!std::filesystem::exists(folder_ + "/control")) {
    if (daemon_->ends_by(boot_time() + 50 * kMillisecond) || boot_time() > deadline) {
      stop();
      throw std::runtime_error("the MPS daemon did not start: see " + log_);
    }
  }
}

MpsDaemon::~MpsDaemon() {
  try {
    // The daemon stops its server only when it is asked to quit.
    const Child request([&](const Channel&) {
      join();
      become({"sh", "-c", std::string("echo quit | ") + kProgram}, log_, log_);
    });
    std::ignore = daemon_->ends_by(boot_time() + 5 * kSecond);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cannot ask the MPS daemon to quit: %s\n", error.what());
  }
  stop();
}

void MpsDaemon::join() const {
  // NOLINTBEGIN(concurrency-mt-unsafe): a new child has one thread.
  ::setenv("CUDA_MPS_PIPE_DIRECTORY", folder_.c_str(), 1);
  ::setenv("CUDA_MPS_LOG_DIRECTORY", folder_.c_str(), 1);
  // MPS numbers the GPUs anew for its clients, so only a UUID means the same to both.
  ::setenv("CUDA_VISIBLE_DEVICES", gpu_uuid_.c_str(), 1);
  // NOLINTEND(concurrency-mt-unsafe)
}

void MpsDaemon::stop() noexcept {
  daemon_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace gputally::hardware
