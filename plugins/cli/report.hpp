#pragma once

#include <functional>

#include "plugins/cli/screen.hpp"
#include "plugins/common/options/flags.hpp"

namespace gputally {

/// Runs `gputally report`. `print` takes its output piece by piece, and says whether to go on.
void print_report(const Invocation& invocation, const Options& options, Screen screen,
                  const std::function<bool(std::string_view)>& print);

}  // namespace gputally
