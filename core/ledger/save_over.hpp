#pragma once

#include <algorithm>
#include <map>
#include <string>

namespace gputally {

/// Fills `saved` with what `save` makes of each entry of `live`. The keys seldom change from one
/// checkpoint to the next, and then nothing is allocated.
template <typename Saved, typename Live, typename Save>
void save_over(std::map<std::string, Saved>& saved, const std::map<std::string, Live>& live,
               Save save) {
  const auto is_same_key = [](const auto& one, const auto& other) {
    return one.first == other.first;
  };
  if (!std::ranges::equal(saved, live, is_same_key)) {
    saved.clear();
    for (const auto& [key, one] : live) saved.try_emplace(key);
  }
  auto place = saved.begin();
  for (const auto& [key, one] : live) (place++)->second = save(one);
}

}  // namespace gputally
