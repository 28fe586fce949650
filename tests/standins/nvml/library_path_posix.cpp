#include <dlfcn.h>

#include "files.hpp"

namespace gputally::standin {

std::string library_path() {
  Dl_info info{};
  return ::dladdr(reinterpret_cast<void*>(&library_path), &info) != 0 ? info.dli_fname : "";
}

}  // namespace gputally::standin
