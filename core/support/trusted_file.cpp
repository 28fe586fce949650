#include "core/support/trusted_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <vector>

#include "core/support/directory.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr int kMostLinks = 16;
constexpr int kPathFlags = O_PATH | O_CLOEXEC;

/// A link's own mode means nothing, as only those who can write its folder can replace it.
bool only_root_writes(const struct stat& status) {
  return status.st_uid == 0 &&
         (S_ISLNK(status.st_mode) || (status.st_mode & (S_IWGRP | S_IWOTH)) == 0);
}

}  // namespace

Result<Descriptor> open_if_only_root_writes(const std::string& root, const std::string& path) {
  std::vector<Descriptor> folders;
  struct stat status {};
  folders.emplace_back(::open(root.c_str(), kPathFlags | O_DIRECTORY));
  if (!folders.back() || ::fstat(folders.back().get(), &status) != 0) return Errno{errno};
  // A fault on the way is told only once the file is known to be there.
  bool trusted = only_root_writes(status);
  std::string rest = path;
  for (int links = 0; !rest.empty() && links <= kMostLinks;) {
    std::string_view after = rest;
    const std::string name(take_until(after, '/'));
    rest = std::string(after);
    if (name == ".." && folders.size() > 1) folders.pop_back();
    if (name.empty() || name == "." || name == "..") continue;

    const int folder = folders.back().get();
    Descriptor next(::openat(folder, name.c_str(), kPathFlags | O_NOFOLLOW));
    if (!next || ::fstat(next.get(), &status) != 0) return Errno{errno};
    trusted = trusted && only_root_writes(status);
    if (S_ISLNK(status.st_mode)) {
      std::array<char, PATH_MAX> target{};
      if (::readlinkat(next.get(), "", target.data(), target.size() - 1) < 0) return Errno{errno};
      if (target[0] == '/') folders.resize(1);
      rest.insert(0, std::string(target.data()) + (rest.empty() ? "" : "/"));
      ++links;
    } else if (rest.empty() && S_ISREG(status.st_mode)) {
      if (!trusted) return Errno{EPERM};
      Descriptor file(
          ::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
      return file ? Result<Descriptor>(std::move(file)) : Errno{errno};
    } else {
      folders.push_back(std::move(next));
    }
  }
  return Errno{rest.empty() ? EISDIR : ELOOP};
}

Result<std::string> read_if_only_root_writes(const std::string& root, const std::string& path,
                                             std::size_t limit) {
  const auto file = open_if_only_root_writes(root, path);
  return file ? read_whole(*file, limit) : file.error();
}

}  // namespace gputally
