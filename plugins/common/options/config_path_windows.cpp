#include <array>

#include "core/support/win32.hpp"
#include "plugins/common/options/options.hpp"

namespace gputally {

/// The file is beside the program, where only those who could replace the program can write it.
std::string default_config_path() {
  std::array<char, 4096> program{};
  const std::string path(program.data(), ::GetModuleFileNameA(nullptr, program.data(),
                                                              static_cast<DWORD>(program.size())));
  return path.substr(0, path.rfind('\\') + 1) + "gputally.conf";
}

}  // namespace gputally
