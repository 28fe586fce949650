#include "core/codec/json_parser.hpp"

#include <stdexcept>

namespace gputally::codec {
namespace {

/// Follows a document without building it, and throws where it passes a limit.
class LimitCheck final : public nlohmann::json_sax<Json> {
 public:
  explicit LimitCheck(std::size_t most_values) : most_values_(most_values) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*key*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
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
    throw std::invalid_argument("more than " + std::to_string(most_values_) + " JSON values");
  }
  bool enter() {
    if (++depth_ <= kDeepestJson) return count();
    throw std::invalid_argument("JSON nested more than " + std::to_string(kDeepestJson) + " deep");
  }

  std::size_t most_values_;
  std::size_t values_ = 0;
  int depth_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, std::size_t most_values) {
  LimitCheck check(most_values);
  return Json::sax_parse(text, &check) ? Json::parse(text) : Json(Json::value_t::discarded);
}

}  // namespace gputally::codec
