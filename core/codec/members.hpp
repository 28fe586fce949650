#pragma once

#include <string_view>
#include <tuple>

// A struct can be written as JSON, and read back, once it has an overload of `members` that gives
// each of its members a key.

namespace gputally::codec {

enum class Presence : bool { Optional, Required };

template <typename Struct, typename Field>
struct Member {
  std::string_view key;
  Field Struct::*field;
  Presence presence;
};

template <typename Struct, typename Field>
constexpr Member<Struct, Field> may(const char* key, Field Struct::*field) {
  return {key, field, Presence::Optional};
}

template <typename Struct, typename Field>
constexpr Member<Struct, Field> must(const char* key, Field Struct::*field) {
  return {key, field, Presence::Required};
}

/// The argument of `members`. It lets the codec find overloads that are declared after it.
template <typename Struct>
struct Of {};

/// Converts to the type of any member, so that a struct's members can be counted.
template <typename Ignored>
struct AnyMember {
  template <typename Field>
  operator Field() const;
};

/// The overloads of `members` return this. It fails to compile if a member was left out.
template <typename Struct, typename... Fields>
constexpr auto all_members(Member<Struct, Fields>... each) {
  static_assert(
      !requires {
        Struct{Fields{}..., AnyMember<Struct>{}};
      },
      "each member of this struct needs a key");
  return std::tuple(each...);
}

}  // namespace gputally::codec
