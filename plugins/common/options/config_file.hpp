#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plugins/common/options/options.hpp"

// Both of these throw std::invalid_argument with a message for the user.

namespace gputally {

/// The text of a file that the user named with `option`, less any byte order mark.
std::string read_text_file(const std::string& path, std::string_view option,
                           std::size_t most_mib = 1);

/// Lines of `key = value`.
std::vector<Setting> parse_config(std::string_view text, std::string_view path);

}  // namespace gputally
