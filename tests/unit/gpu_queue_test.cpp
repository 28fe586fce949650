#include "core/gpu/nvml/gpu_queue.hpp"

#include <catch2/catch.hpp>

namespace gputally {
namespace {

/// Whether a GPU whose rounds have taken `usual` still has figures when the next has taken `late`.
bool stands_after(std::chrono::milliseconds usual, std::chrono::milliseconds late) {
  constexpr std::chrono::seconds kDeadline{1};
  nvml::GpuQueue queue;
  bool is_new = false;
  REQUIRE(queue.plan(Nanos{}, kDeadline).ask);
  REQUIRE(queue.receive({.duration = usual}, usual));
  REQUIRE(queue.take(usual, is_new) != nullptr);
  REQUIRE(queue.plan(usual, kDeadline).ask);
  return queue.take(usual + late, is_new) != nullptr;
}

TEST_CASE("a slow driver's long round for health is no hang") {
  // With eight GPUs behind one lock at 40 ms a call, a round can be as short as 1.9 s. One of 26
  // calls that each wait for all the other GPUs would take 8.3 s.
  CHECK(stands_after(std::chrono::milliseconds(1900), std::chrono::milliseconds(8300)));
}

TEST_CASE("a quick driver is overdue at the deadline, and any driver after ten seconds") {
  CHECK_FALSE(stands_after(std::chrono::milliseconds(50), std::chrono::seconds(1)));
  CHECK_FALSE(stands_after(std::chrono::seconds(8), std::chrono::seconds(10)));
}

}  // namespace
}  // namespace gputally
