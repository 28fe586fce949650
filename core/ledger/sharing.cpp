#include "core/ledger/sharing.hpp"

#include <algorithm>
#include <numeric>

namespace gputally {
namespace {

using Weights = std::vector<double>;

/// The weights add up to 1. There are none if they would all be 0.
template <typename Weigh>
Weights weights_of(std::span<Stake* const> stakes, Weigh weigh) {
  Weights weights;
  for (const Stake* stake : stakes) weights.push_back(weigh(*stake));
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!(sum > 0)) return {};
  for (double& weight : weights) weight /= sum;
  return weights;
}

/// Waste goes by allocation where there is one, else by GPU memory, else equally.
Weights waste_weights(std::span<Stake* const> stakes) {
  Weights weights = weights_of(
      stakes, [](const Stake& one) { return to_seconds(one.allocated.length()) * one.replicas; });
  const auto knows_memory = [](const Stake* one) { return one->memory >= 0; };
  if (weights.empty() && std::ranges::all_of(stakes, knows_memory)) {
    weights = weights_of(stakes, [](const Stake& one) {
      return to_seconds(one.held.length()) * static_cast<double>(one.memory.value_or(0));
    });
  }
  if (!weights.empty()) return weights;
  return weights_of(stakes, [](const Stake& one) { return to_seconds(one.held.length()); });
}

double claimed_seconds(const Stake& stake) {
  return to_seconds(stake.held.length()) * std::clamp(stake.use.value_or(0), 0.0, 1.0);
}

Nanos whole_nanos(double seconds) {
  return part_of(std::chrono::seconds(1), seconds);
}

}  // namespace

Nanos occupied_time(std::span<Stake* const> stakes) {
  std::vector<Window> windows;
  for (const Stake* stake : stakes) windows.insert(windows.end(), {stake->held, stake->allocated});
  std::ranges::sort(windows, {}, &Window::from);
  Nanos total{};
  Nanos reached = Nanos::min();
  for (const Window& window : windows) {
    if (window.length() == Nanos{}) continue;
    total += Window{std::max(window.from, reached), window.until}.length();
    reached = std::max(reached, window.until);
  }
  return total;
}

Nanos share_out(const GpuInterval& gpu, std::span<Stake* const> stakes) {
  const double elapsed = to_seconds(gpu.elapsed);
  const double occupied = std::min(to_seconds(occupied_time(stakes)), elapsed);
  const Weights by_waste = waste_weights(stakes);
  const Weights by_use = weights_of(stakes, claimed_seconds);
  double claimed = 0;
  for (const Stake* stake : stakes) claimed += claimed_seconds(*stake);

  // Without a figure of the device's own, its owners' figures are the least that it did.
  const double measured = gpu.use && elapsed > 0 ? to_seconds(gpu.measured) / elapsed : 1;
  const double use = std::clamp(gpu.use.value_or(0), 0.0, 1.0);
  const double used = gpu.use ? elapsed * use : std::min(claimed, occupied);
  const double owners_used = std::min({claimed, used, occupied});
  const double wasted = gpu.use ? std::max(occupied - used, 0.0) : 0;

  const double working = elapsed > 0 && occupied > 0 ? used / elapsed : 0;
  const double resting = elapsed > 0 ? std::max(occupied - used, 0.0) / elapsed : 0;
  for (std::size_t i = 0; i < stakes.size(); ++i) {
    const double of_waste = by_waste.empty() ? 0 : by_waste[i];
    const double of_use = by_use.empty() ? of_waste : by_use[i];
    stakes[i]->used = whole_nanos(owners_used * of_use * measured * gpu.slice);
    stakes[i]->wasted = whole_nanos(wasted * of_waste * measured * gpu.slice);
    if (!gpu.microjoules) continue;
    const double share = (working * of_use + resting * of_waste) * gpu.slice;
    stakes[i]->microjoules = part_of(Nanos(*gpu.microjoules), share).count();
  }
  return whole_nanos(used * measured * gpu.slice);
}

}  // namespace gputally
