#pragma once

#include <functional>
#include <string_view>

namespace gputally {

/// Writes one line to standard error, whole.
void print_diagnostic(std::string_view prefix, std::string_view line);

/// Runs the body of a program and gives its exit status: 2 for a mistake of the user's, and 1 for
/// any other failure. Either is printed.
int run_program(const std::function<void()>& body) noexcept;

}  // namespace gputally
