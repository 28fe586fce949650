#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/linux/host/host.hpp"

namespace gputally::testing {

/// A folder that stands for a host's root, and is removed at the end of the test.
class ScratchTree {
 public:
  ScratchTree() : path_((std::filesystem::temp_directory_path() / "gputally-XXXXXX").string()) {
    if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("no scratch folder");
    write("proc/devices", "Character devices:\n226 drm\n240 kfd\n");
  }
  ScratchTree(const ScratchTree&) = delete;
  ScratchTree& operator=(const ScratchTree&) = delete;
  ~ScratchTree() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  void write(const std::string& name, const std::string& text) const {
    std::ofstream(place(name)) << text;
  }
  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_symlink(target, place(name));
  }

  /// A device in sysfs with these DRM nodes, each named as in `renderD128`.
  void add_drm_device(const std::string& name, const std::string& uevent,
                      const std::vector<std::string>& nodes) const {
    write("sys/devices/" + name + "/uevent", uevent);
    for (const std::string& node : nodes) {
      write("sys/class/drm/" + node + "/dev",
            "226:" + node.substr(node.find_first_of("0123456789")) + '\n');
      link("sys/class/drm/" + node + "/device", "../../../devices/" + name);
    }
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::shared_ptr<const Host> host() const { return std::make_shared<Host>(path_); }

 private:
  [[nodiscard]] std::filesystem::path place(const std::string& name) const {
    std::filesystem::path file = path_ + '/' + name;
    std::filesystem::create_directories(file.parent_path());
    return file;
  }

  std::string path_;
};

}  // namespace gputally::testing
