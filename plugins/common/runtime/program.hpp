#pragma once

#include <functional>
#include <string_view>

namespace gputally {

/// Writes one line to standard error, whole.
void print_diagnostic(std::string_view prefix, std::string_view line);

/// Runs the body of a program and gives its exit status. That of an exception, which is printed, is
/// 2 for a mistake of the user's and 1 for any other failure.
int run_program(const std::function<int()>& body) noexcept;

}  // namespace gputally
