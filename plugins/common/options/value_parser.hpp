#pragma once

#include <string>
#include <string_view>
#include <vector>

// An option's value as people write it, with quotes, comments and the list syntax of other formats.
// These throw std::invalid_argument with the cause.

namespace gputally {

/// The value less its quotes and any comment after it.
std::string parse_value(std::string_view text);

/// The entries of `a, b`, `a;b`, `a|b`, `"a" "b"` or `["a", "b"]`. Blanks separate entries too,
/// unless they are in quotes or the list has commas.
std::vector<std::string> parse_list(std::string_view text);

/// The entries of `watch-cgroups`, each as the part of a cgroup's path that its writer meant.
std::vector<std::string> parse_cgroup_list(std::string_view text);

}  // namespace gputally
