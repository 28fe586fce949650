#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gputally {

/// Counts by small number, most of them 0: syscalls by number, waits by histogram bucket.
class Counts {
 public:
  struct Entry {
    std::uint16_t id;
    std::int64_t count;
  };

  std::int64_t& operator[](std::uint16_t id) {
    auto place = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
    if (place == entries_.end() || place->id != id) place = entries_.insert(place, {id, 0});
    return place->count;
  }

  void add(const Counts& more) {
    for (const Entry& entry : more) (*this)[entry.id] += entry.count;
  }

  /// Raises the count of `id` to `count`, and gives how far it rose.
  std::int64_t raise(std::uint16_t id, std::int64_t count) {
    std::int64_t& mine = (*this)[id];
    const std::int64_t growth = std::max<std::int64_t>(count - mine, 0);
    mine += growth;
    return growth;
  }

  void clear() { entries_.clear(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  [[nodiscard]] std::vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace gputally
