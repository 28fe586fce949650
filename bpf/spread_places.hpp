#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>

namespace gputally::bpf {

/// Draws places from 0 to 1. Each is as random as a plain draw, but together they are spread: every
/// two take both halves, every four all quarters, and so on.
///
/// Windows at such places meet a load that comes in a burst each second about as often as they
/// should, even in a short time.
class SpreadPlaces {
 public:
  explicit SpreadPlaces(std::uint32_t seed) : random_(seed) {}

  double next() {
    std::size_t range = 1;
    while (range < kRanges) {
      std::optional<bool>& owed = upper_is_owed_[range];
      const bool upper = owed ? *owed : std::bernoulli_distribution()(random_);
      owed = owed ? std::nullopt : std::optional(!upper);
      range = 2 * range + (upper ? 1 : 0);
    }
    const double within = std::uniform_real_distribution()(random_);
    return (static_cast<double>(range - kRanges) + within) / kRanges;
  }

 private:
  static constexpr std::size_t kRanges = 64;

  /// For each range, which half its next draw must take. Range 1 is the whole, and the halves of
  /// range `n` are `2n` and `2n + 1`.
  std::array<std::optional<bool>, kRanges> upper_is_owed_{};
  std::minstd_rand random_;
};

}  // namespace gputally::bpf
