#pragma once

#include "core/model/report.hpp"
#include "plugins/cli/screen.hpp"

namespace gputally {

/// A field as a person reads it, with its unit. It is empty if the row lacks the field.
std::string describe(const Row& row, Metric id);

Tone tone_of(const Row& row, Metric id);

/// The field that best tells how much memory a holder has. On Windows a process's dedicated figure
/// can grow past the card's size, and its local one cannot.
Metric memory_of(const Row& holding);

}  // namespace gputally
