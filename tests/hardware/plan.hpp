#pragma once

#include <string>
#include <vector>

#include "clocks.hpp"

// The loads that the kit runs, one after another.

namespace gputally::hardware {

enum class Work { None, Kernels, Copies, Spin, MatrixProduct, ProductsThenSpin };

/// One process. Each holds some GPU memory, whatever else it does.
struct Job {
  std::string name;
  Work work = Work::None;
  /// For Work::Kernels: how long each takes, and how often one starts. A period of 0 is at once.
  Micros kernel = 0;
  Micros period = 0;
};

struct Load {
  enum class Manner {
    Once,
    UnderMps,
    Repeatedly,  ///< Its jobs start and end over and over, for the sake of the calls' times.
  };

  std::string name;
  Micros length = 0;
  std::vector<Job> jobs;
  Manner manner = Manner::Once;
};

/// It lasts under seven minutes at a scale of 1. Rhythms much faster than a driver's tick are not
/// scaled.
inline std::vector<Load> plan(double scale) {
  const auto scaled = [&](double seconds) {
    return static_cast<Micros>(seconds * scale * kSecond);
  };
  const auto steady = [](const char* name, Micros kernel_ms, Micros period_ms) {
    return Job{name, Work::Kernels, kernel_ms * kMillisecond, period_ms * kMillisecond};
  };
  const Job holder{"holder"};
  return {
      {"rest", scaled(8), {}},
      {"idle", scaled(25), {holder}},
      {"steady", scaled(25), {steady("half", 10, 20)}},
      {"light", scaled(25), {steady("4-percent", 1, 25)}},
      {"20ms-in-5s", scaled(40), {{"bursts", Work::Kernels, scaled(0.02), scaled(5)}}},
      {"100ms-in-15s", scaled(52), {{"bursts", Work::Kernels, scaled(0.1), scaled(15)}}},
      {"pair", scaled(45), {steady("95-percent", 19, 0), steady("5-percent", 5, 100)}},
      {"busy-and-idle", scaled(25), {steady("busy", 19, 0), holder}},
      {"copies", scaled(25), {{"copier", Work::Copies}}},
      {"spin", scaled(25), {{"spinner", Work::Spin}}},
      {"matrix", scaled(25), {{"product", Work::MatrixProduct}}},
      {"hang", scaled(35), {{"rank", Work::ProductsThenSpin}}},
      {"churn", scaled(15), {steady("brief", 10, 20)}, Load::Manner::Repeatedly},
      {"mps", scaled(25), {steady("busy", 19, 0), holder}, Load::Manner::UnderMps},
  };
}

}  // namespace gputally::hardware
