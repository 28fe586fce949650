#include "plugins/collectd/values.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLongestPart = 127;
constexpr std::size_t kHashDigits = 12;
/// The identifier labels share this much of a plugin instance equally.
constexpr std::size_t kRoomForLabels = 96;

bool is_safe(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
         c == '-' || c == '_';
}

/// Only [A-Za-z0-9_.-] is safe in every writer. Any other byte becomes '_'.
std::string made_safe(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return !is_safe(c); }, '_');
  return text;
}

/// `safe`, cut so that it fits `room` with a hash of `exact` at its end.
std::string with_hash(const std::string& safe, std::string_view exact, std::size_t room) {
  return safe.substr(0, room - kHashDigits - 1) + '-' +
         hex(stable_hash(exact), 16).substr(0, kHashDigits);
}

/// Changes whatever in `safe` could pass for the start of a label, and says whether there was any.
bool blur_label_marks(std::string& safe, std::size_t from, std::span<const std::string> chosen) {
  bool found = false;
  for (const std::string& name : chosen) {
    const std::string mark = '-' + name + '_';
    for (std::size_t place = from; (place = safe.find(mark, place)) != std::string::npos;) {
      safe[place + mark.size() - 1] = '.';
      found = true;
    }
  }
  return found;
}

/// The chosen labels that the row has, and a dash after them. A value that is changed or cut gets a
/// hash, so that two users are never added up as one.
std::string labels_part(const Row& row, std::span<const std::string> chosen) {
  std::string part;
  for (const std::string& name : chosen) {
    const auto label = std::ranges::find_if(row.labels(), [&](const Label& one) {
      return one.info->role == Role::Note && one.info->name == name;
    });
    if (label == row.labels().end()) continue;
    const std::string exact = '-' + name + '_' + label->text;
    std::string safe = made_safe(exact);
    blur_label_marks(safe, 1, chosen);
    const std::size_t room = kRoomForLabels / chosen.size();
    if (safe != exact || safe.size() > room || contains(safe + '-', "--")) {
      // Two dashes end the labels, so a value must not bring any.
      std::replace(safe.begin() + 1, safe.end(), '-', '.');
      safe = with_hash(safe, exact, room);
    }
    part += safe;
  }
  return part.empty() ? part : part + '-';
}

/// A hash follows the keys wherever two rows could come out alike. An owner's slashes alone need
/// none, as long as it has no underscores of its own. The labels come before the keys, because
/// collectdctl shows only the first 63 bytes.
std::string plugin_instance_of(const Row& row, std::span<const std::string> chosen_labels) {
  const std::string kind(info(row.kind()).name);
  std::string exact = kind;
  std::string keys;
  bool ambiguous = false;
  for (const Label& label : row.labels()) {
    if (!label.info->identifies()) continue;
    exact += '\t' + label.text;
    keys += '-' + made_safe(label.text);
    const auto is_lost = [](char c) { return c == '_' || (!is_safe(c) && c != '/'); };
    if (label.info->name == "owner" && std::ranges::any_of(label.text, is_lost)) ambiguous = true;
  }
  if (blur_label_marks(keys, 0, chosen_labels)) ambiguous = true;
  const std::string start = kind + labels_part(row, chosen_labels);
  const std::size_t room = kLongestPart - start.size();
  return start + (ambiguous || keys.size() > room ? with_hash(keys, exact, room) : keys);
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

std::vector<CollectdValue> to_collectd_values(const Report& report,
                                              const MetricSelection& selection,
                                              std::span<const std::string> identifier_labels) {
  std::vector<CollectdValue> values;
  std::unordered_set<std::string> instances;
  for (const Row& row : report.rows) {
    const std::string instance = plugin_instance_of(row, identifier_labels);
    if (!instances.insert(instance).second) continue;
    for (const Field& field : row.fields()) {
      const MetricInfo& about = info(field.metric);
      const StockType type = type_of(about);
      selection.for_each_chosen(row.kind(), field, [&](std::string_view name, const Value& value) {
        values.push_back({instance, type.name, std::string(name),
                          about.cumulative() ? Value(scaled_integer(value, type.factor))
                                             : Value(to_double(value))});
      });
    }
  }
  return values;
}

}  // namespace gputally
