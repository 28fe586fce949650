#include "plugins/common/encoding/metric_selection.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Whether `pattern`, in which `*` stands for any text, spells the whole of `name`.
bool matches(std::string_view pattern, std::string_view name) {
  if (!contains(pattern, "*")) return pattern == name;
  const std::string_view ending = pattern.substr(pattern.rfind('*') + 1);
  pattern.remove_suffix(ending.size());
  if (!strip_prefix(name, take_until(pattern, '*')) || !strip_suffix(name, ending)) return false;
  for (const std::string_view part : split(pattern, '*')) {
    const std::size_t place = name.find(part);
    if (place == std::string_view::npos) return false;
    name.remove_prefix(place + part.size());
  }
  return true;
}

bool is_chosen(std::span<const std::string> patterns, const std::string& field,
               const std::string& series) {
  bool any_plain = false;
  bool kept = false;
  for (std::string_view pattern : patterns) {
    const bool drops = strip_prefix(pattern, "!");
    const bool match = matches(pattern, field) || matches(pattern, series);
    if (drops && match) return false;
    any_plain = any_plain || !drops;
    kept = kept || match;
  }
  return kept || !any_plain;
}

}  // namespace

MetricSelection::MetricSelection(std::span<const std::string> patterns)
    : dropped_(kinds().size() * catalogue::kMetrics.size()), empty_(true) {
  for (const KindInfo& kind : kinds()) {
    const std::string prefix = std::string(kind.name) + '.';
    for (std::size_t position = 0; position < catalogue::kMetrics.size(); ++position) {
      const auto metric = static_cast<Metric>(position);
      if ((info(metric).kinds & only(kind.kind)) == 0) continue;
      const std::string field = prefix + std::string(info(metric).name);
      SeriesSet bit = 1;
      for_each_series({metric, std::int64_t{0}}, [&](std::string_view name, const Value&) {
        if (is_chosen(patterns, field, prefix + std::string(name))) {
          empty_ = false;
        } else {
          dropped_[place_of(kind.kind, metric)] |= bit;
        }
        bit <<= 1U;
      });
    }
  }
}

}  // namespace gputally
