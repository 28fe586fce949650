#include <dlfcn.h>

#include <array>

#include "core/gpu/nvml/child/library.hpp"
#include "core/support/trusted_file.hpp"

namespace gputally::nvml {
namespace {

constexpr const char* kFileName = "libnvidia-ml.so.1";

/// Where the GPU operator's driver container and GKE keep the library, off the loader's path.
constexpr std::array kFolders{
    "run/nvidia/driver/usr/lib/x86_64-linux-gnu/", "run/nvidia/driver/usr/lib/aarch64-linux-gnu/",
    "run/nvidia/driver/usr/lib64/", "home/kubernetes/bin/nvidia/lib64/", "usr/local/nvidia/lib64/"};

void* load_from_folders(const std::string& root, std::string& why) {
  for (const char* folder : kFolders) {
    const auto file = open_if_only_root_writes(root, folder + std::string(kFileName));
    if (!file && file.error().code == EPERM) {
      why = root + (root.ends_with('/') ? "" : "/") + folder + kFileName +
            " is not loaded: others than root could have written it";
    }
    if (!file) continue;
    // Loading by the descriptor leaves no moment in which the file could be exchanged.
    const std::string path = "/proc/self/fd/" + std::to_string(file->get());
    if (void* handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
  }
  return nullptr;
}

}  // namespace

std::optional<Library> Library::load(const std::string& host_root, std::string& why) {
  void* handle = ::dlopen(kFileName, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    why = ::dlerror();  // NOLINT(concurrency-mt-unsafe): the message is kept for each thread.
    handle = load_from_folders("/", why);
  }
  if (handle == nullptr && host_root != "/") handle = load_from_folders(host_root, why);
  if (handle == nullptr) return std::nullopt;
  return Library([handle](const char* name) { return ::dlsym(handle, name); });
}

}  // namespace gputally::nvml
