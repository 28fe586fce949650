#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

#include "core/ledger/usage.hpp"

namespace gputally {

/// Something that would have rows of its own but for a cap.
struct Candidate {
  Candidate(RowFields::Start start, std::uint64_t arrival_order)
      : usage(start), arrival(arrival_order) {}

  Usage usage;
  std::uint64_t arrival;
  bool holds_gpu = false;
  bool has_own_rows = false;  ///< It had rows of its own in its last report.
};

/// Leaves the `cap` candidates that get rows, in order of arrival, and folds the rest into `other`.
/// GPU holders come first. Among equals a row is never taken away, so that series do not flicker.
/// Gives the candidates that were folded.
template <typename T>
std::vector<T*> admit(std::vector<T*>& candidates, std::size_t cap, Usage& other) {
  std::vector<T*> folded;
  if (cap != 0 && candidates.size() > cap) {
    const auto cut = candidates.begin() + static_cast<std::ptrdiff_t>(cap);
    std::ranges::nth_element(candidates, cut, {}, [](const Candidate* candidate) {
      return std::tuple(!candidate->holds_gpu, !candidate->has_own_rows, candidate->arrival);
    });
    folded.assign(cut, candidates.end());
    candidates.erase(cut, candidates.end());
  }
  for (Candidate* candidate : folded) {
    candidate->usage.fold_into(other, candidate->has_own_rows);
    candidate->has_own_rows = false;
  }
  for (Candidate* candidate : candidates) candidate->has_own_rows = true;
  std::ranges::sort(candidates, {}, &Candidate::arrival);
  return folded;
}

}  // namespace gputally
