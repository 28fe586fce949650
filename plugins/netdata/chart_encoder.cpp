#include "plugins/netdata/chart_encoder.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr int kFirstPriority = 70000;
/// A value that is missing for this many reports is retired. Until then it is a gap.
constexpr int kMissedToRetire = 3;
/// Netdata 1.37 cuts an id near 200 bytes, and then does not know it again.
constexpr std::size_t kLongestInstance = 80;

/// Ids are made of [a-z0-9_]. A hash keeps apart the names that this makes alike.
std::string to_id(std::string_view text) {
  std::string id = lower_case(text.substr(0, kLongestInstance));
  std::ranges::replace_if(
      id, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  return id == text ? id : id + '_' + hex(stable_hash(text), 16).substr(0, 12);
}

/// A quoted word has no escapes, and a backslash hides the closing quote, which crashes Netdata.
void append_quoted(std::string& out, std::string_view text) {
  out += " '";
  for (const char c : text) out += c == '\'' || c == '"' || c == '\\' ? '_' : c;
  out += '\'';
}

/// The owner, GPU or process that a chart is about, for its title.
std::string subject_of(const Row& row) {
  constexpr std::size_t kShortUuid = 12;
  std::string subject;
  for (const Label& label : row.labels()) {
    const std::string_view name = label.info->name;
    if (label.info->role != Role::Key && name != "comm") continue;
    const bool uuid = name == "gpu" && label.text.starts_with("GPU-");
    if (!subject.empty()) subject += name == "gpu" ? " on " : " ";
    subject += truncate_utf8(label.text, uuid ? kShortUuid : kLongestInstance);
  }
  return subject;
}

/// Netdata takes integers, and divides them for display.
std::int64_t divisor_of(const MetricInfo& about, const Value& value) {
  if (std::holds_alternative<std::int64_t>(value)) return 1;
  return about.steps == Steps::Nano ? 1000000 : 1000;
}

}  // namespace

Titles titles_for(std::string_view netdata_version) {
  constexpr int kFirstMinorWithChartsOfContexts = 41;
  strip_prefix(netdata_version, "v");
  if (!strip_prefix(netdata_version, "1.")) return Titles::Shared;
  const auto minor = parse_number<int>(take_until(netdata_version, '.'));
  return minor && *minor < kFirstMinorWithChartsOfContexts ? Titles::WithSubject : Titles::Shared;
}

void ChartEncoder::add(const Row& row) {
  std::string instance;
  std::string labels;
  std::string member;
  for (const Label& label : row.labels()) {
    if (label.info->role == Role::Member) member = label.text;
    if (label.info->role == Role::Key) instance += (instance.empty() ? "" : "\t") + label.text;
    if (label.info->role != Role::Key && label.info->role != Role::Note) continue;
    labels += "CLABEL";
    append_quoted(labels, label.info->name);
    append_quoted(labels, label.text);
    labels += " 1\n";
  }
  const std::string prefix = "gputally." + std::string(info(row.kind()).name) + '_';
  const std::string suffix = '_' + to_id(instance);

  for (const Field& field : row.fields()) {
    const MetricInfo& about = info(field.metric);
    if (about.chart.empty()) continue;
    const std::string chart_id = std::string(prefix).append(about.chart).append(suffix);
    selection_.for_each_chosen(row.kind(), field, [&](std::string_view name, const Value& value) {
      Chart& chart = charts_[chart_id];
      if (chart.info == nullptr) {
        chart.kind = row.kind();
        chart.info = &*std::ranges::find(charts(), about.chart, &ChartInfo::id);
      }
      if (chart.title.empty() || chart.labels != labels) {
        chart.labels = labels;
        chart.title = chart.info->title;
        if (titles_ == Titles::WithSubject) chart.title += ": " + subject_of(row);
        chart.declared = false;
      }
      // Members are syscalls and XID codes, whose names need no care.
      const std::string_view id = member.empty() ? name : member;
      auto dimension = std::ranges::find(chart.dimensions, id, &Dimension::id);
      if (dimension == chart.dimensions.end()) {
        dimension = chart.dimensions.insert(
            dimension, {std::string(id), about.cumulative(), divisor_of(about, value)});
        chart.declared = false;
      }
      dimension->value = scaled_integer(value, dimension->divisor);
    });
  }
}

void ChartEncoder::write_heading(const std::string& id, const Chart& chart, bool obsolete,
                                 std::string& out) const {
  const KindInfo& kind = info(chart.kind);
  const auto order = std::ptrdiff_t{kind.place} * 100 + (chart.info - charts().data());
  out.append("CHART ").append(id).append(" ''");
  append_quoted(out, chart.title);
  append_quoted(out, chart.info->units);
  append_quoted(out, kind.family);
  append_quoted(out, "gputally." + std::string(kind.name) + '_' + std::string(chart.info->id));
  out.append(chart.info->stacked ? " stacked " : " line ")
      .append(std::to_string(kFirstPriority + order));
  out.append(" ").append(std::to_string(update_every_));
  append_quoted(out, obsolete ? "obsolete" : "");
  out.append(" 'gputally.plugin'");
  append_quoted(out, kind.name);
  out += '\n';
}

bool ChartEncoder::write(const std::string& id, Chart& chart, std::string& out) const {
  const auto retired = [](const Dimension& one) { return one.missed >= kMissedToRetire; };
  for (Dimension& one : chart.dimensions) one.missed = one.value ? 0 : one.missed + 1;
  if (std::ranges::all_of(chart.dimensions, retired)) {
    write_heading(id, chart, true, out);
    return false;
  }
  if (!std::exchange(chart.declared, true) || std::ranges::any_of(chart.dimensions, retired)) {
    write_heading(id, chart, false, out);
    if (!chart.labels.empty()) out.append(chart.labels).append("CLABEL_COMMIT\n");
    for (const Dimension& one : chart.dimensions) {
      out.append("DIMENSION ").append(one.id).append(" ''");
      out.append(one.incremental ? " incremental 1 " : " absolute 1 ")
          .append(std::to_string(one.divisor));
      out.append(retired(one) ? " 'obsolete'\n" : " ''\n");
    }
    std::erase_if(chart.dimensions, retired);
  }
  out.append("BEGIN ").append(id).append("\n");
  for (Dimension& one : chart.dimensions) {
    if (!one.value) continue;
    out.append("SET ").append(one.id).append(" = ");
    append_number(out, *std::exchange(one.value, std::nullopt));
    out += '\n';
  }
  out += "END\n";
  return true;
}

std::string ChartEncoder::encode(const Report& report) {
  for (const Row& row : report.rows) add(row);
  std::string out;
  for (auto place = charts_.begin(); place != charts_.end();) {
    place = write(place->first, place->second, out) ? std::next(place) : charts_.erase(place);
  }
  out += '\n';
  return out;
}

}  // namespace gputally
