#pragma once

#include <string>

namespace gputally {

/// The catalogue as Markdown. docs/metrics.md is this text.
std::string metrics_page();

}  // namespace gputally
