#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include "core/codec/json_parser.hpp"
#include "core/codec/members.hpp"
#include "core/model/counts.hpp"
#include "core/model/health.hpp"
#include "core/model/readings.hpp"
#include "core/support/clock.hpp"
#include "core/support/shared_text.hpp"
#include "core/support/text.hpp"

// Writes structs as JSON, and reads them back. The reader skips keys that it does not know, and
// throws std::invalid_argument, naming the key, for a value of the wrong kind.

namespace gputally::codec {

template <typename T>
concept Record = requires {
  members(Of<T>{});
};

inline void expect(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(std::string("expected ") + what);
}

/// What becomes of an optional number or flag that has the value which its struct starts with.
enum class Defaults : bool { Written, LeftOut };

/// Null stands for what is absent or empty, and is left out. This is a struct so that its overloads
/// can call each other in any order.
template <Defaults kDefaults>
struct BasicWriter {
  template <typename Number>
  requires std::is_arithmetic_v<Number>
  static Json write(Number number) { return number; }
  static Json write(const std::string& text) {
    return text.empty() ? Json() : Json(printable(text));
  }
  static Json write(const SharedText& shared) { return write(shared.text()); }
  static Json write(Nanos time) { return time.count(); }
  static Json write(Cause cause) { return write(std::string(word_of(cause))); }
  static Json write(Status status) {
    return catalogue::kStatuses.at(static_cast<std::size_t>(status));
  }

  static Json write(const Readings& readings) {
    Json object;
    for (const auto& [id, value] : readings) object[std::string(info(id).name)] = value;
    return object;
  }

  static Json write(const Counts& counts) {
    Json object;
    for (const auto& [id, count] : counts) object[std::to_string(id)] = count;
    return object;
  }

  template <typename T>
  static Json write(const std::map<std::int64_t, T>& values) {
    Json object;
    for (const auto& [key, value] : values) object[std::to_string(key)] = write(value);
    return object;
  }

  template <typename T>
  static Json write(const std::map<std::string, T>& values) {
    Json object;
    for (const auto& [key, value] : values) object[printable(key)] = write(value);
    return object;
  }

  template <typename T>
  static Json write(const std::optional<T>& value) {
    return value ? write(*value) : Json();
  }
  template <typename T>
  static Json write(const std::shared_ptr<T>& value) {
    return value ? write(*value) : Json();
  }

  template <typename T>
  static Json write(const std::vector<T>& values) {
    Json array;
    for (const T& value : values) array.push_back(write(value));
    return array;
  }

  template <Record T>
  static Json write(const T& record) {
    Json object = Json::object();
    const auto add = [&]<typename Field>(const Member<T, Field>& member) {
      if constexpr (kDefaults == Defaults::LeftOut && std::is_arithmetic_v<Field>) {
        const bool is_default = record.*member.field == default_of<T>().*member.field;
        if (is_default && member.presence == Presence::Optional) return;
      }
      Json value = write(record.*member.field);
      if (!value.is_null()) object[std::string(member.key)] = std::move(value);
    };
    std::apply([&](auto... each) { (add(each), ...); }, members(Of<T>{}));
    return object;
  }

  template <typename T>
  static const T& default_of() {
    static const T kDefault{};
    return kDefault;
  }
};

using Writer = BasicWriter<Defaults::Written>;

struct Reader {
  template <std::integral Integer>
  static void read(const Json& json, Integer& number) {
    const bool fits =
        json.is_number_unsigned()
            ? std::in_range<Integer>(json.get<std::uint64_t>())
            : json.is_number_integer() && std::in_range<Integer>(json.get<std::int64_t>());
    expect(fits, "an integer of the usual size");
    number = json.get<Integer>();
  }

  static void read(const Json& json, bool& flag) {
    expect(json.is_boolean(), "true or false");
    flag = json.get<bool>();
  }

  static void read(const Json& json, double& number) {
    constexpr double kLargest = 1e18;
    expect(json.is_number() && json >= 0 && json <= kLargest, "a number of the usual size");
    number = json.get<double>();
  }

  static void read(const Json& json, std::string& text) {
    expect(json.is_string(), "text");
    text = printable(json.get_ref<const std::string&>());
  }

  static void read(const Json& json, SharedText& shared) { shared = as<std::string>(json); }

  static void read(const Json& json, Nanos& time) { time = Nanos(as<std::int64_t>(json)); }

  static void read(const Json& json, Cause& cause) { cause = cause_named(as<std::string>(json)); }

  static void read(const Json& json, Status& status) {
    const auto& words = catalogue::kStatuses;
    const auto place = std::ranges::find(words, as<std::string>(json)) - words.begin();
    expect(place != std::ssize(words), "the word for a status");
    status = static_cast<Status>(place);
  }

  static void read(const Json& json, Readings& readings) {
    const auto& all = catalogue::kMetrics;
    for (const auto& [name, value] : object_of(json)) {
      const auto place = std::ranges::find(all, name, &MetricInfo::name) - all.begin();
      if (place == std::ssize(all)) continue;
      const auto id = static_cast<Metric>(place);
      expect(info(id).type != Type::State, "a reading, and not a state");
      readings.set(id, as<std::int64_t>(value));
    }
  }

  static void read(const Json& json, Counts& counts) {
    for (const auto& [id, count] : object_of(json))
      read(count, counts[numbered<std::uint16_t>(id)]);
  }

  template <typename T>
  static void read(const Json& json, std::map<std::int64_t, T>& values) {
    for (const auto& [key, value] : object_of(json))
      read(value, values[numbered<std::int64_t>(key)]);
  }

  template <typename T>
  static void read(const Json& json, std::map<std::string, T>& values) {
    for (const auto& [key, value] : object_of(json)) read(value, values[printable(key)]);
  }

  template <typename T>
  static void read(const Json& json, std::optional<T>& value) {
    value = as<T>(json);
  }
  template <typename T>
  static void read(const Json& json, std::shared_ptr<const T>& value) {
    value = std::make_shared<const T>(as<T>(json));
  }

  template <typename T>
  static void read(const Json& json, std::vector<T>& values) {
    expect(json.is_array(), "an array");
    for (const Json& value : json) read(value, values.emplace_back());
  }

  template <Record T>
  static void read(const Json& json, T& record) {
    const auto& object = object_of(json);
    const auto take = [&](const auto& member) {
      try {
        const auto found = object.find(member.key);
        expect(found != object.end() || member.presence == Presence::Optional, "a value");
        if (found != object.end()) read(found->second, record.*member.field);
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(std::string(member.key) + ": " + error.what());
      }
    };
    std::apply([&](auto... each) { (take(each), ...); }, members(Of<T>{}));
  }

  template <typename T>
  static T as(const Json& json) {
    T value{};
    read(json, value);
    return value;
  }

  static const Json::object_t& object_of(const Json& json) {
    expect(json.is_object(), "a JSON object");
    return json.get_ref<const Json::object_t&>();
  }

  template <typename Integer>
  static Integer numbered(const std::string& key) {
    const auto number = parse_number<Integer>(key);
    expect(number.has_value(), "numbers as keys");
    return *number;
  }
};

}  // namespace gputally::codec
