#include "plugins/common/options/options.hpp"

namespace gputally {

std::string default_config_path() {
  return "/etc/gputally.conf";
}

}  // namespace gputally
