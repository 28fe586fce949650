#pragma once

#include "core/linux/naming/detail_reader.hpp"

namespace gputally {

/// Reads one process's files, in little memory however large they are. It may block for ever.
DetailReader::Answer read_detail_files(const Directory& proc, const Frameworks& frameworks,
                                       const DetailReader::Request& request);

}  // namespace gputally
