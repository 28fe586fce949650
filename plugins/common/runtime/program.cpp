#include "plugins/common/runtime/program.hpp"

#include <cstdio>
#include <stdexcept>

#include "plugins/common/runtime/platform.hpp"

namespace gputally {

void print_diagnostic(std::string_view prefix, std::string_view line) {
  std::ignore = std::fprintf(stderr, "%.*sgputally: %.*s\n", static_cast<int>(prefix.size()),
                             prefix.data(), static_cast<int>(line.size()), line.data());
}

int run_program(const std::function<int()>& body) noexcept {
  try {
    serve_as_child_if_asked();
    suspend_privileges();
    return body();
  } catch (const std::invalid_argument& error) {
    print_diagnostic("", error.what());
    return 2;
  } catch (const std::exception& error) {
    print_diagnostic("", error.what());
    return 1;
  }
}

}  // namespace gputally
