#pragma once

#include <optional>
#include <string>

#include "child.hpp"

namespace gputally::hardware {

/// An MPS control daemon of the kit's own, which only processes that `join` it can find.
class MpsDaemon {
 public:
  static constexpr const char* kProgram = "nvidia-cuda-mps-control";

  /// Throws if it does not come up.
  MpsDaemon(std::string gpu_uuid, std::string log);
  MpsDaemon(const MpsDaemon&) = delete;
  MpsDaemon& operator=(const MpsDaemon&) = delete;
  ~MpsDaemon();

  /// Makes the calling process a client, by its environment.
  void join() const;

 private:
  void stop() noexcept;

  std::string gpu_uuid_;
  std::string log_;
  std::string folder_ = "/tmp/gputally-mps-XXXXXX";
  std::optional<Child> daemon_;
};

}  // namespace gputally::hardware
