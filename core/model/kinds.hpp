#pragma once

#include <span>
#include <string_view>

#include "core/model/metric.hpp"

namespace gputally {

enum class Role : std::uint8_t {
  Key,     ///< With the other keys, tells a row from the rest of its kind.
  Member,  ///< The last key, where rows that differ only in it belong on one chart.
  Note,    ///< Describes the row, in every frontend that has labels.
  Detail,  ///< Long or changing text, for JSON alone.
};

struct LabelInfo {
  std::string_view name;
  Role role = Role::Note;

  [[nodiscard]] constexpr bool identifies() const {
    return role == Role::Key || role == Role::Member;
  }
};

struct KindInfo {
  Kind kind;
  std::string_view name;
  std::string_view family;  ///< Its heading on a dashboard.
  int place = 0;            ///< Of that heading: the most telling comes first.
  std::string_view help;
  std::span<const LabelInfo> labels;
};

std::span<const KindInfo> kinds();
const KindInfo& info(Kind kind);

}  // namespace gputally
