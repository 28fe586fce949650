#include "plugins/netdata/holders_function.hpp"

#include <algorithm>

#include "core/support/text.hpp"
#include "plugins/common/encoding/holdings.hpp"
#include "plugins/common/encoding/json_text.hpp"

namespace gputally {
namespace {

constexpr std::string_view kName = "gputally-holders";
constexpr std::string_view kHelp = "Who holds each GPU, the longest idle first.";
constexpr std::size_t kLongestCall = 16384;
/// Netdata takes a reply of 10 MB, and a row is under 6 kB.
constexpr std::size_t kMostRows = 1500;

struct Column {
  std::string_view key;  ///< A label of `owner_gpu`, or a metric if there are `units`.
  std::string_view title;
  std::string_view units = {};
  bool visible = true;
};

constexpr auto kColumns = std::to_array<Column>({
    {"owner", "Owner"},
    {"user", "User"},
    {"gpu", "GPU"},
    {"activity", "Activity", "state"},
    {"idle_seconds", "Idle for", "seconds"},
    {"utilization_percent", "Utilization", "%"},
    {"memory_dedicated_bytes", "GPU memory", "bytes"},
    {"framework", "Framework"},
    {"held_seconds_total", "Held in all", "seconds"},
    {"idle_seconds_total", "Idle in all", "seconds"},
    {"owner_kind", "Kind of owner", "", false},
    {"namespace", "Namespace", "", false},
    {"job_id", "Job", "", false},
    {"memory_shared_bytes", "Shared memory", "bytes", false},
});

void append_column(std::string& out, const Column& column, std::size_t index) {
  const bool number = !column.units.empty() && info(find_metric(column.key)).type != Type::State;
  out.append(",\n\"").append(column.key).append(R"(":{"index":)").append(std::to_string(index));
  out.append(R"(,"unique_key":false,"name":")").append(column.title);
  out.append(R"(","visible":)").append(column.visible ? "true" : "false");
  if (number) {
    out.append(R"(,"type":"integer","sort":"descending","filter":"range","units":")");
    out.append(column.units)
        .append(R"(","value_options":{"transform":"number","decimal_points":0})");
  } else {
    out.append(R"(,"type":"string","sort":"ascending","filter":"multiselect")");
  }
  out += R"(,"sortable":true})";
}

void append_cell(std::string& out, const Row& row, const Column& column) {
  const auto has_key = [&](const Field& field) { return info(field.metric).name == column.key; };
  if (const auto field = std::ranges::find_if(row.fields(), has_key); field != row.fields().end()) {
    append_json_value(out, *field);
  } else if (!row.text(column.key).empty()) {
    append_json_string(out, row.text(column.key));
  } else {
    out += "null";
  }
}

std::string result(std::string_view call, int status, const std::string& members) {
  const std::string code = std::to_string(status);
  // An expiry of 0 keeps it out of Netdata's cache.
  return "FUNCTION_RESULT_BEGIN " + std::string(call) + ' ' + code + " application/json 0\n" +
         "{\"status\":" + code + ',' + members + "}\nFUNCTION_RESULT_END\n";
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
  for (const Row* row : holdings(report, Kind::OwnerGpu)) {
    if (holdings_.size() < kMostRows) holdings_.push_back(*row);
  }
}

std::string HoldersFunction::table() const {
  std::string out = R"("default_sort_column":"idle_seconds","columns":{)";
  out +=
      R"("holding":{"index":0,"unique_key":true,"name":"Holding","type":"string","visible":false})";
  for (std::size_t i = 0; i < kColumns.size(); ++i) append_column(out, kColumns.at(i), i + 1);
  out += "},\"data\":[";
  for (const Row& row : holdings_) {
    out += &row == holdings_.data() ? "\n[" : ",\n[";
    append_json_string(out, std::string(row.text("owner")).append(" on ").append(row.text("gpu")));
    for (const Column& column : kColumns) append_cell(out += ',', row, column);
    out += ']';
  }
  return out + ']';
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
  if (unquoted(take_word(line)) != kName)
    return result(call, 404, R"("error":"No such function.")");
  const std::string about =
      R"("type":"table","v":3,"has_history":false,"accepted_params":["info"],"required_params":[],)"
      R"("update_every":2,"help":")" +
      std::string(kHelp) + '"';
  return result(call, 200, unquoted(take_word(line)) == "info" ? about : about + ",\n" + table());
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
