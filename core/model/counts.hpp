#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/support/rare_vector.hpp"

namespace gputally {

/// Counts by small number, most of them 0: syscalls by number, waits by histogram bucket.
class Counts {
 public:
  struct Entry {
    std::uint16_t id;
    std::int64_t count;
  };

  std::int64_t& operator[](std::uint16_t id) {
    std::vector<Entry>& entries = entries_.edit();
    auto place = std::ranges::lower_bound(entries, id, {}, &Entry::id);
    if (place == entries.end() || place->id != id) place = entries.insert(place, {id, 0});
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
  [[nodiscard]] bool empty() const { return entries_.items().empty(); }
  [[nodiscard]] std::span<const Entry>::iterator begin() const { return entries_.items().begin(); }
  [[nodiscard]] std::span<const Entry>::iterator end() const { return entries_.items().end(); }

 private:
  RareVector<Entry> entries_;
};

}  // namespace gputally
