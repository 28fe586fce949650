#pragma once

#include <cstdint>
#include <map>

#include "core/support/directory.hpp"

namespace gputally {

/// The render minor of each GPU or partition that ROCm can use, by KFD's id for it.
std::map<std::int64_t, std::uint32_t> read_kfd_topology(const Directory& root);

}  // namespace gputally
