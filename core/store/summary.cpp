#include "core/store/summary.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gputally::store {
namespace {

std::size_t place_of(Metric id) {
  return static_cast<std::size_t>(std::ranges::find(kReceiptMetrics, id) - kReceiptMetrics.begin());
}

/// The times for which each owner has been counted from earlier folders.
class Coverage {
 public:
  /// The share of an account's time that lies after `since` and that no earlier folder has.
  [[nodiscard]] double new_share(const OwnerAccount& account, std::int64_t since) const {
    const std::int64_t until = std::max(account.until_unix_ms, account.from_unix_ms + 1);
    std::int64_t reached = std::max(account.from_unix_ms, since);
    std::int64_t fresh = 0;
    const std::uint64_t owner = stable_hash(account.owner.key());
    const auto is_before = [&](const Span& span) {
      return std::pair(span.owner, span.until) <= std::pair(owner, reached);
    };
    for (auto span = std::ranges::partition_point(earlier_, is_before);
         span != earlier_.end() && span->owner == owner && span->from < until; ++span) {
      fresh += std::max<std::int64_t>(span->from - reached, 0);
      reached = span->until;
    }
    fresh += std::max<std::int64_t>(until - reached, 0);
    return static_cast<double>(fresh) / static_cast<double>(until - account.from_unix_ms);
  }

  void note(const OwnerAccount& account) {
    current_.push_back({stable_hash(account.owner.key()), account.from_unix_ms,
                        std::max(account.until_unix_ms, account.from_unix_ms + 1)});
  }

  /// Joins the folder's spans with the earlier ones, in order and without overlaps.
  void end_folder() {
    current_.insert(current_.end(), earlier_.begin(), earlier_.end());
    std::ranges::sort(current_, {},
                      [](const Span& span) { return std::pair(span.owner, span.from); });
    earlier_.clear();
    for (const Span& span : current_) {
      Span* last = earlier_.empty() ? nullptr : &earlier_.back();
      if (last != nullptr && last->owner == span.owner && last->until >= span.from) {
        last->until = std::max(last->until, span.until);
      } else {
        earlier_.push_back(span);
      }
    }
    current_.clear();
  }

 private:
  struct Span {
    std::uint64_t owner;
    std::int64_t from;
    std::int64_t until;
  };
  std::vector<Span> earlier_;
  std::vector<Span> current_;
};

class Sums {
 public:
  explicit Sums(Grouping by) : by_(by) {}

  void add(const OwnerAccount& account, double share) {
    const Owner& owner = account.owner;
    const std::array keys{&account.label, &owner.user, &owner.pod_namespace, &owner.account};
    SummaryLine* line = nullptr;
    for (const auto& [gpu, holding] : account.gpus) {
      if (line == nullptr || by_ == Grouping::Gpu) {
        line = &line_for(by_ == Grouping::Gpu ? gpu : *keys.at(static_cast<std::size_t>(by_)));
        for (const auto& [cause, time] : account.limited) {
          line->add_limited(cause, to_seconds(time) * share);
        }
      }
      for (const auto& [id, steps] : holding.totals) {
        const double value = static_cast<double>(steps) / static_cast<double>(info(id).steps);
        line->add(id, info(id).cumulative() ? value * share : value);
      }
    }
  }

  std::deque<SummaryLine> take() && {
    slots_ = std::vector<Slot>();
    return std::move(lines_);
  }

 private:
  /// The lines' index is a flat hash table: a million nodes would miss the cache at every step.
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t line = 0;  ///< It counts from 1, and is 0 in a free slot.
  };

  Slot& slot_for(std::uint32_t hash, const std::string* key) {
    for (std::size_t place = hash;; ++place) {
      Slot& slot = slots_[place & (slots_.size() - 1)];
      if (slot.line == 0) return slot;
      if (key != nullptr && slot.hash == hash && lines_[slot.line - 1].key() == *key) return slot;
    }
  }

  SummaryLine& line_for(const std::string& key) {
    if (2 * lines_.size() >= slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.line != 0) slot_for(slot.hash, nullptr) = slot;
      }
    }
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string>{}(key));
    Slot& slot = slot_for(hash, &key);
    if (slot.line == 0) {
      lines_.emplace_back(key);
      slot = {hash, static_cast<std::uint32_t>(lines_.size())};
    }
    return lines_[slot.line - 1];
  }

  Grouping by_;
  std::deque<SummaryLine> lines_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);  ///< Their number is a power of two.
};

/// Lines are large and may be a million, so small keys are sorted, and each line moves once.
void sort_by_waste(std::deque<SummaryLine>& lines) {
  struct Key {
    double wasted;
    std::array<char, 16> name_start;
    std::size_t from;
  };
  std::vector<Key> keys(lines.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = {lines[i].total(metric("wasted_seconds_total")).value_or(-1), {}, i};
    lines[i].key().copy(keys[i].name_start.data(), keys[i].name_start.size());
  }
  std::ranges::stable_sort(keys, [&](const Key& one, const Key& other) {
    if (one.wasted != other.wasted) return one.wasted > other.wasted;
    const int order = std::memcmp(&one.name_start, &other.name_start, sizeof one.name_start);
    return order != 0 ? order < 0 : lines[one.from].key() < lines[other.from].key();
  });
  for (std::size_t first = 0; first < keys.size(); ++first) {
    std::size_t place = first;
    for (; keys[place].from != first; place = std::exchange(keys[place].from, place)) {
      std::swap(lines[place], lines[keys[place].from]);
    }
    keys[place].from = place;
  }
}

}  // namespace

std::optional<double> SummaryLine::total(Metric id) const {
  const double value = totals_.at(place_of(id));
  return value >= 0 ? std::optional(value) : std::nullopt;
}

void SummaryLine::add(Metric id, double value) {
  if (place_of(id) == totals_.size()) return;
  double& total = totals_.at(place_of(id));
  total = info(id).cumulative() ? std::max(total, 0.0) + value : std::max(total, value);
}

void SummaryLine::add_limited(std::string_view cause, double seconds) {
  const auto place = std::ranges::find(catalogue::kLimits, cause) - catalogue::kLimits.begin();
  if (place == std::ssize(limited_)) return;
  limited_.at(static_cast<std::size_t>(place)) += static_cast<float>(seconds);
}

std::string_view SummaryLine::limited_by() const {
  const auto* const longest = std::ranges::max_element(limited_);
  return *longest > 0 ? catalogue::kLimits.at(static_cast<std::size_t>(longest - limited_.begin()))
                      : "";
}

std::deque<SummaryLine> summarize(const std::string& state_dir, const SummaryQuery& query,
                                  const Complaint& complain) {
  const std::vector<Folder> folders = believed_folders(state_dir);
  Sums sums(query.by);
  Coverage coverage;
  for (const Folder& folder : folders) {
    const AccountSink count = [&](const OwnerAccount& account) {
      if (!query.owner.empty() && account.label != query.owner) return;
      const double share = coverage.new_share(account, query.since_unix_ms);
      if (share > 0) sums.add(account, share);
      if (&folder != &folders.back()) coverage.note(account);
    };
    // The checkpoint is read first, so that an owner that ends meanwhile is found in the receipts.
    std::vector<OwnerAccount> running;
    try {
      if (auto file = read_checkpoint(folder)) {
        running = std::move(file->ledger.owners);
        std::ranges::move(file->ended, std::back_inserter(running));
      }
    } catch (const std::exception& error) {
      complain(folder.name + '/' + kCheckpointName + ": passed over: " + error.what());
    }
    read_receipts(folder, query.since_unix_ms, running, count, complain);
    std::ranges::for_each(running, count);
    coverage.end_folder();
  }
  std::deque<SummaryLine> lines = std::move(sums).take();
  sort_by_waste(lines);
  return lines;
}

}  // namespace gputally::store
