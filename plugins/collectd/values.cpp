#include "plugins/collectd/values.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/support/text.hpp"
#include "plugins/common/encoding/series.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLongestPart = 127;
constexpr std::size_t kHashDigits = 12;

bool is_safe(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
         c == '-' || c == '_';
}

/// Only [A-Za-z0-9_.-] is safe in every writer. Any other byte becomes '_', and a hash is added
/// wherever two names could come out alike. An owner's slashes alone need none, as long as it has
/// no underscores of its own.
std::string plugin_instance_of(const Row& row) {
  std::string exact(info(row.kind()).name);
  std::string safe = exact;
  bool ambiguous = false;
  for (const Label& label : row.labels()) {
    if (!label.info->identifies()) continue;
    exact += '\t' + label.text;
    safe += '-';
    for (const char c : label.text) {
      safe += is_safe(c) ? c : '_';
      if (label.info->name == "owner" && (c == '_' || (!is_safe(c) && c != '/'))) ambiguous = true;
    }
  }
  if (!ambiguous && safe.size() <= kLongestPart) return safe;
  return safe.substr(0, kLongestPart - kHashDigits - 1) + '-' +
         hex(stable_hash(exact), 16).substr(0, kHashDigits);
}

struct StockType {
  std::string_view name;
  std::int64_t factor = 1;
};

StockType type_of(const MetricInfo& about) {
  if (about.cumulative()) {
    if (about.unit == Unit::Seconds) return {"total_time_in_ms", 1000};
    return {about.unit == Unit::Bytes ? "total_bytes" : "derive"};
  }
  switch (about.unit) {
    case Unit::Count:
      return {"count"};
    case Unit::Bytes:
      return {"bytes"};
    case Unit::Seconds:
      return {"duration"};
    case Unit::Percent:
      return {"percent"};
    case Unit::Celsius:
      return {"temperature"};
    case Unit::Watts:
      return {"power"};
    case Unit::Hertz:
      return {"frequency"};
    default:
      return {"gauge"};
  }
}

}  // namespace

std::vector<CollectdValue> to_collectd_values(const Report& report) {
  std::vector<CollectdValue> values;
  std::unordered_set<std::string> instances;
  for (const Row& row : report.rows) {
    const std::string instance = plugin_instance_of(row);
    if (!instances.insert(instance).second) continue;
    for (const Field& field : row.fields()) {
      const MetricInfo& about = info(field.metric);
      const StockType type = type_of(about);
      for_each_series(field, [&](std::string_view name, const Value& value) {
        values.push_back({instance, type.name, std::string(name),
                          about.cumulative() ? Value(scaled_integer(value, type.factor))
                                             : Value(to_double(value))});
      });
    }
  }
  return values;
}

}  // namespace gputally
