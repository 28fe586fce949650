#include <dlfcn.h>

#include "core/gpu/nvml/library.hpp"

namespace gputally::nvml {

std::unique_ptr<Library> Library::load(std::string& why) {
  void* handle = ::dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (handle != nullptr) return std::unique_ptr<Library>(new Library(handle));
  why = ::dlerror();  // NOLINT(concurrency-mt-unsafe): the message is kept for each thread.
  return nullptr;
}

Library::~Library() {
  ::dlclose(handle_);
}

void* Library::find(const char* name) const {
  return ::dlsym(handle_, name);
}

}  // namespace gputally::nvml
