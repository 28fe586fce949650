#include "plugins/netdata/holders_function.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/support/text.hpp"
#include "plugins/common/encoding/holdings.hpp"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kName = "gputally-holders";
constexpr std::string_view kHelp = "Who holds each GPU, the longest idle first.";
constexpr std::size_t kLongestCall = 16384;
/// Netdata takes a reply of 10 MB, and a row is under 6 kB.
constexpr std::size_t kMostRows = 1500;

struct Column {
  std::string_view key;  ///< A label of `owner_gpu` or `owner`, or a metric if there are `units`.
  std::string_view title;
  std::string_view units = {};
  bool visible = true;
};

constexpr auto kColumns = std::to_array<Column>({
    {"owner", "Owner"},
    {"user", "User"},
    {"gpu", "GPU"},
    {"tenure", "Tenure", "state"},
    {"activity", "Activity", "state"},
    {"idle_seconds", "Idle for", "seconds"},
    {"utilization_percent", "Utilization", "%"},
    {"memory_dedicated_bytes", "GPU memory", "bytes"},
    {"limited_by", "Limited by"},
    {"leftover_pids", "Leftover PIDs"},
    {"framework", "Framework"},
    {"wasted_seconds_total", "Wasted in all", "seconds"},
    {"held_seconds_total", "Held in all", "seconds"},
    {"idle_seconds_total", "Idle in all", "seconds"},
    {"owner_kind", "Kind of owner", "", false},
    {"namespace", "Namespace", "", false},
    {"job_id", "Job", "", false},
    {"account", "Account", "", false},
    {"memory_shared_bytes", "Shared memory", "bytes", false},
});

Json describe(const Column& column, std::size_t index) {
  const bool number = !column.units.empty() && info(find_metric(column.key)).type != Type::State;
  Json about{{"index", index},
             {"unique_key", false},
             {"name", column.title},
             {"visible", column.visible},
             {"type", number ? "integer" : "string"},
             {"sort", number ? "descending" : "ascending"},
             {"filter", number ? "range" : "multiselect"},
             {"sortable", true}};
  if (!number) return about;
  about["units"] = column.units;
  about["value_options"] = {{"transform", "number"}, {"decimal_points", 0}};
  return about;
}

Json cell_of(const Row& row, const Column& column) {
  const auto has_key = [&](const Field& field) { return info(field.metric).name == column.key; };
  const auto field = std::ranges::find_if(row.fields(), has_key);
  if (field == row.fields().end()) {
    return row.text(column.key).empty() ? Json() : Json(row.text(column.key));
  }
  const MetricInfo& about = info(field->metric);
  if (about.type == Type::State)
    return about.words[static_cast<std::size_t>(to_double(field->value))];
  return std::visit([](auto number) { return Json(number); }, field->value);
}

void add_table(const std::vector<std::pair<Row, std::string>>& holdings, Json& body) {
  body["default_sort_column"] = "idle_seconds";
  Json columns{{"holding",
                {{"index", 0},
                 {"unique_key", true},
                 {"name", "Holding"},
                 {"type", "string"},
                 {"visible", false}}}};
  for (const Column& column : kColumns) {
    Json about = describe(column, columns.size());
    columns[std::string(column.key)] = std::move(about);
  }
  body["columns"] = std::move(columns);
  Json& data = body["data"] = Json::array();
  for (const auto& [row, cause] : holdings) {
    Json cells =
        Json::array({std::string(row.text("owner")).append(" on ").append(row.text("gpu"))});
    for (const Column& column : kColumns) {
      cells.push_back(column.key == "limited_by" && !cause.empty() ? Json(cause)
                                                                   : cell_of(row, column));
    }
    data.push_back(std::move(cells));
  }
}

std::string result(std::string_view call, const Json& body) {
  // An expiry of 0 keeps the result out of Netdata's cache. Netdata reads lines of limited length,
  // so each value has its own.
  return "FUNCTION_RESULT_BEGIN " + std::string(call) + ' ' + body["status"].dump() +
         " application/json 0\n" + body.dump(0) + "\nFUNCTION_RESULT_END\n";
}

std::string unquoted(std::string_view word) {
  std::string text(word);
  std::erase_if(text, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  return printable(text);
}

}  // namespace

std::string HoldersFunction::declaration() {
  // 0x13 asks for the access that Netdata's own table of processes does.
  return "FUNCTION GLOBAL \"" + std::string(kName) + "\" 10 \"" + std::string(kHelp) +
         "\" \"top\" \"0x13\" 100 3\n";
}

void HoldersFunction::update(const Report& report) {
  holdings_.clear();
  auto causes = causes_by_owner(report);
  for (const Row* row : holdings(report, Kind::OwnerGpu)) {
    if (holdings_.size() < kMostRows) holdings_.emplace_back(*row, causes[row->text("owner")]);
  }
}

std::string HoldersFunction::reply(std::string_view line) {
  const std::string_view keyword = take_word(line);
  if (in_payload_) {
    in_payload_ = keyword != "FUNCTION_PAYLOAD_END";
    return {};
  }
  dismissed_ = dismissed_ || keyword == "QUIT";
  in_payload_ = keyword == "FUNCTION_PAYLOAD";
  if (keyword != "FUNCTION" && !in_payload_) return {};
  const std::string call = unquoted(take_word(line));
  take_word(line);  // The time limit.
  if (call.empty()) return {};
  if (unquoted(take_word(line)) != kName) {
    return result(call, {{"status", 404}, {"error", "No such function."}});
  }
  Json body{{"status", 200},
            {"type", "table"},
            {"v", 3},
            {"has_history", false},
            {"accepted_params", Json::array({"info"})},
            {"required_params", Json::array()},
            {"update_every", 2},
            {"help", kHelp}};
  if (unquoted(take_word(line)) != "info") add_table(holdings_, body);
  return result(call, body);
}

std::string HoldersFunction::serve(std::string_view bytes) {
  std::string replies;
  for (const char c : bytes) {
    if (c == '\n') {
      replies += reply(partial_line_);
      partial_line_.clear();
    } else if (partial_line_.size() < kLongestCall) {
      partial_line_ += c;
    }
  }
  // Netdata 2 sends this word with no newline.
  dismissed_ = dismissed_ || (!in_payload_ && partial_line_ == "QUIT");
  return replies;
}

}  // namespace gputally
