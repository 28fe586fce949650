#include "plugins/cli/metrics_page.hpp"

#include "core/model/catalogue.hpp"
#include "core/model/kinds.hpp"

namespace gputally {
namespace {

std::string code(std::string_view text) {
  return '`' + std::string(text) + '`';
}

void append_item(std::string& list, const std::string& item) {
  list += list.empty() ? item : ", " + item;
}

std::string type_of(const MetricInfo& about) {
  if (about.type == Type::Flag) return "0 or 1";
  std::string words;
  for (const std::string_view word : about.words) append_item(words, code(word));
  if (!words.empty()) return words;
  const bool real =
      about.steps != Steps::Whole || about.type == Type::Rate || about.type == Type::Ratio;
  return std::string(real ? "float" : "integer") + (about.cumulative() ? " counter" : " gauge");
}

std::string labels_of(const KindInfo& kind) {
  std::string all;
  std::string details;
  for (const LabelInfo& label : kind.labels) {
    const std::string name = label.identifies() ? "**" + code(label.name) + "**" : code(label.name);
    append_item(label.role == Role::Detail ? details : all, name);
  }
  return details.empty() ? all : all + "; in JSON also " + details;
}

}  // namespace

std::string metrics_page() {
  std::string page =
      "# Metrics\n\n"
      "This page is the output of `gputally metrics`. A value that is not known is left out.\n\n"
      "## Rows\n\n"
      "The labels in bold tell one row of a kind from another.\n\n"
      "| Kind | What it is | Labels |\n|---|---|---|\n";
  for (const KindInfo& kind : kinds()) {
    page +=
        "| " + code(kind.name) + " | " + std::string(kind.help) + " | " + labels_of(kind) + " |\n";
  }
  page +=
      "\n## Fields\n\n"
      "Agents get a field that has words as one 0/1 series for each word, such as "
      "`workload_gpu_held`.\nThe Netdata context of a field is `gputally.<kind>_<chart>`.\n\n"
      "| Field | Rows | Type | Chart | Meaning |\n|---|---|---|---|---|\n";
  for (const MetricInfo& about : catalogue::kMetrics) {
    std::string rows;
    for (const KindInfo& kind : kinds()) {
      if ((about.kinds & only(kind.kind)) != 0) append_item(rows, std::string(kind.name));
    }
    if (rows.empty()) continue;
    page += "| " + code(about.name) + " | " + rows + " | " + type_of(about) + " | ";
    page.append(about.chart).append(" | ").append(about.help).append(" |\n");
  }
  return page;
}

}  // namespace gputally
