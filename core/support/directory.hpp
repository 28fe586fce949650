#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/support/descriptor.hpp"
#include "core/support/result.hpp"

namespace gputally {

/// Size limits for the files that are read. A longer file fails with EFBIG.
constexpr std::size_t kSmallFile = std::size_t{1} << 20U;
constexpr std::size_t kLargeFile = std::size_t{64} << 20U;

/// Where containers are given their host's files. It is the one host root that a program's file
/// capabilities serve, so no link may lead out of it.
constexpr const char* kMountedHostRoot = "/host";

struct FileStatus {
  enum class Type { Other, CharacterDevice, Socket };
  Type type = Type::Other;
  std::uint32_t major = 0;  ///< Of the device that a node stands for.
  std::uint32_t minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
};

inline std::string join_path(std::string folder, std::string_view name) {
  return folder.append("/").append(name);
}

Result<std::string> read_whole(const Descriptor& file, std::size_t limit);

/// An open directory, and the reading of what lies below it. Paths are relative.
class Directory {
 public:
  /// `kMountedHostRoot` is opened confined, on a kernel that has openat2.
  static Result<Directory> open(const std::string& path);

  [[nodiscard]] Result<Directory> below(const std::string& path) const;
  /// Moves it to a descriptor that may be kept from poll to poll, and says whether there was one.
  bool make_lasting();
  [[nodiscard]] Result<Descriptor> open_file(const std::string& path) const;
  [[nodiscard]] Result<std::string> read(const std::string& path,
                                         std::size_t limit = kSmallFile) const;
  /// For a file that an unprivileged user controls: a link could name a device that acts on open.
  [[nodiscard]] Result<std::string> read_without_links(const std::string& path,
                                                       std::size_t limit) const;
  /// For a kernel file that is made in one piece: saves the read that would find its end.
  [[nodiscard]] Result<std::string> read_record(const std::string& path) const;
  /// A kernel file that holds one integer. Anything else fails with EBADMSG.
  [[nodiscard]] Result<std::int64_t> read_number(const std::string& path) const;
  [[nodiscard]] Result<std::string> read_link(const std::string& path) const;
  enum class Entries : bool { All, Folders };
  [[nodiscard]] Result<std::vector<std::string>> list(const std::string& path,
                                                      Entries wanted = Entries::All) const;
  /// The entries whose names are numbers: PIDs, threads, descriptors.
  [[nodiscard]] Result<std::vector<std::uint32_t>> list_numbers(const std::string& path) const;
  /// Follows links, but never asks a network file system, which could hang.
  [[nodiscard]] Result<FileStatus> status(const std::string& path) const;
  /// As the user who started the program sees it, whatever capabilities its file has brought.
  [[nodiscard]] bool exists_for_caller(const std::string& path) const;
  [[nodiscard]] bool is_procfs() const;
  /// Whether links and `..` are resolved as if this directory were the root. Only the kernel's own
  /// links in /proc, such as a process's descriptors, lead elsewhere.
  [[nodiscard]] bool is_confined() const { return confined_; }

 private:
  explicit Directory(Descriptor fd) : fd_(std::move(fd)) {}
  [[nodiscard]] bool confines(const std::string& path) const;
  [[nodiscard]] Result<Descriptor> open_at(const std::string& path, int flags) const;

  Descriptor fd_;
  bool confined_ = false;
  bool has_procfs_ = false;  ///< The kernel's /proc is mounted at `proc` in a confined directory.
};

}  // namespace gputally
