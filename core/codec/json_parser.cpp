#include "core/codec/json_parser.hpp"

#include <algorithm>

namespace gputally::codec {
namespace {

/// Follows a document without building it, and throws where it passes a limit.
class LimitCheck final : public nlohmann::json_sax<Json> {
 public:
  LimitCheck(std::size_t most_values, std::size_t most_objects)
      : most_values_(most_values), most_objects_(most_objects) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*key*/) override { return true; }
  bool start_object(std::size_t /*size*/) override {
    if (++objects_ <= most_objects_) return enter();
    throw JsonTooLarge("more than " + std::to_string(most_objects_) + " JSON objects");
  }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool count() {
    if (++values_ <= most_values_) return true;
    throw JsonTooLarge("more than " + std::to_string(most_values_) + " JSON values");
  }
  bool enter() {
    if (++depth_ <= kDeepestJson) return count();
    throw JsonTooLarge("JSON nested more than " + std::to_string(kDeepestJson) + " deep");
  }

  std::size_t most_values_;
  std::size_t most_objects_;
  std::size_t values_ = 0;
  std::size_t objects_ = 0;
  int depth_ = 0;
};

/// What a quick look at a text shows.
struct Outline {
  /// How much of it the library may see. It keeps all that it has read since the last string began,
  /// and at an error copies that into several messages, with eight bytes for each tab or newline.
  /// It has no setting that bounds this.
  std::size_t harmless_length = 0;
  int deepest = 0;
};

Outline outline_of(std::string_view text) {
  constexpr std::size_t kMostKept = std::size_t{2} << 20U;
  Outline outline;
  std::size_t kept = 0;
  int depth = 0;
  bool in_string = false;
  bool escaped = false;
  for (const char c : text) {
    if (c == '"' && !escaped) {
      in_string = !in_string;
      if (in_string) kept = 0;
    }
    if (!in_string && (c == '[' || c == '{')) outline.deepest = std::max(outline.deepest, ++depth);
    if (!in_string && (c == ']' || c == '}')) --depth;
    escaped = in_string && !escaped && c == '\\';
    kept += static_cast<unsigned char>(c) < ' ' ? 8U : 1U;
    if (kept > kMostKept) break;
    ++outline.harmless_length;
  }
  return outline;
}

/// Each value takes a byte at least, so a short text needs no count of them.
bool is_plainly_small(std::string_view text, std::size_t most_values) {
  if (text.size() > most_values) return false;
  const Outline outline = outline_of(text);
  return outline.harmless_length == text.size() && outline.deepest <= kDeepestJson;
}

}  // namespace

bool check_json(std::string_view text, std::size_t most_values, std::size_t most_objects) {
  const std::string_view harmless = text.substr(0, outline_of(text).harmless_length);
  LimitCheck check(most_values, most_objects);
  const bool is_well_formed = Json::sax_parse(harmless, &check);
  if (harmless.size() == text.size()) return is_well_formed;
  throw JsonTooLarge("more than 2 MiB in one JSON string, or between two");
}

Json parse_json(std::string_view text, std::size_t most_values, std::size_t most_objects) {
  const bool may_parse = is_plainly_small(text, std::min(most_values, most_objects)) ||
                         check_json(text, most_values, most_objects);
  return may_parse ? Json::parse(text, nullptr, false) : Json(Json::value_t::discarded);
}

}  // namespace gputally::codec
