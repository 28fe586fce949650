#include <windows.h>

#include <array>

#include "files.hpp"

namespace gputally::standin {

std::string library_path() {
  std::array<char, MAX_PATH + 1> path{};
  ::GetModuleFileNameA(::GetModuleHandleA("nvml.dll"), path.data(), MAX_PATH);
  return path.data();
}

}  // namespace gputally::standin
