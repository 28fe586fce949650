#pragma once

#include "plugins/common/options/options.hpp"
#include "plugins/common/runtime/platform.hpp"

namespace gputally {

/// Serves Telegraf's execd input until standard input closes: one report for each newline there
/// or, without `signal_on_stdin`, one each interval.
void serve_execd(const Options& options, bool signal_on_stdin, const ProtocolOutput& output);

}  // namespace gputally
