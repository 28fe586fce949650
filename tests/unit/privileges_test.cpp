#include <sys/wait.h>
#include <unistd.h>

#include "plugins/common/runtime/privileges_linux.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

TEST_CASE("running a program brings no capability back, not even to root") {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    lower_privileges();
    // Bit 0 is CAP_CHOWN, which root starts with and no poll needs.
    ::execlp("grep", "grep", "-q", "^CapPrm:.*[02468ace]$", "/proc/self/status", nullptr);
    ::_exit(2);
  }
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

}  // namespace
}  // namespace gputally::testing
