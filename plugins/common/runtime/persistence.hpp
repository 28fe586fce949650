#pragma once

#include "core/engine/engine.hpp"
#include "plugins/common/options/options.hpp"

namespace gputally {

enum class StateUse : std::uint8_t { None, Read, Write };

/// The state folder that the options name, or else the default. It is empty if there is none.
std::string state_dir_of(const Options& options);

/// Opens the state folder. A fault there costs only the state, and is logged once. It must be
/// called before the program takes up its privileges.
Persistence open_state(const Options& options, StateUse use, const Log& log);

}  // namespace gputally
