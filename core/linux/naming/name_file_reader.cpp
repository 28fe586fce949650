#include "core/linux/naming/name_file_reader.hpp"

#include <pwd.h>

#include <array>

#include "core/identity/runtime_file_parsers.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kRuntimeFile = std::size_t{16} << 20U;
/// Podman's list takes less than 1 KiB for each container.
constexpr std::size_t kUsersRuntimeFile = std::size_t{2} << 20U;

/// What stands before and after the container's id in the path of an OCI bundle's config.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kBundles{{
    {"run/containerd/io.containerd.runtime.v2.task/k8s.io/", "/config.json"},
    {"run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/", "/config.json"},
    {"run/containerd/io.containerd.runtime.v2.task/default/", "/config.json"},
    {"run/containers/storage/overlay-containers/", "/userdata/config.json"},
}};

/// The lists of containers below Podman's folder. Those started with --rm are in the volatile ones.
std::vector<std::string> podman_lists(const std::string& folder) {
  std::vector<std::string> lists;
  for (const char* driver : {"/overlay", "/vfs", "/btrfs", "/zfs"}) {
    for (const char* list : {"containers.json", "volatile-containers.json"}) {
      lists.push_back(folder + driver + "-containers/" + list);
    }
  }
  return lists;
}

std::string relative(std::string_view path) {
  while (strip_prefix(path, "/")) {
  }
  return std::string(path);
}

/// Fills the gaps in `names` from a file's text, and says whether the text, if any, made sense.
template <typename Parser>
bool fill(OwnerNames& names, const std::string& text, Parser parse) {
  if (text.empty()) return true;
  const std::optional<OwnerNames> more = parse(text);
  if (!more) return false;
  for (const auto field : {&OwnerNames::pod_namespace, &OwnerNames::pod, &OwnerNames::pod_uid,
                           &OwnerNames::container}) {
    if ((names.*field).empty()) names.*field = (*more).*field;
  }
  return true;
}

}  // namespace

NameFileReader::PasswdEntry NameFileReader::passwd_entry(std::uint32_t uid) {
  if (!passwd_) passwd_ = text_of(root_.read("etc/passwd", kLargeFile));
  for (std::string_view rest = *passwd_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    std::array<std::string_view, 6> fields;
    for (std::string_view& field : fields) field = take_until(line, ':');
    if (parse_number<std::uint32_t>(fields[2]) == uid) {
      return {std::string(fields[0]), std::string(fields[5])};
    }
  }
  if (!own_root_) return {};
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  ::getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? PasswdEntry{found->pw_name, found->pw_dir} : PasswdEntry{};
}

const std::vector<std::string>& NameFileReader::listing(const std::string& path) {
  const auto [place, is_new] = listings_.try_emplace(path);
  if (is_new) place->second = root_.list(path).or_empty();
  return place->second;
}

Result<std::string> NameFileReader::read(const std::string& path, std::size_t limit) {
  if (missing_.contains(path)) return Errno{ENOENT};
  auto text = root_.read(path, limit);
  if (text.error().code == ENOENT) missing_.insert(path);
  return text;
}

std::string NameFileReader::text_of(Result<std::string> file) {
  if (file.error().denied()) {
    denied_ = true;
  } else if (!file && !file.error().vanished()) {
    ++malformed_;
  }
  return std::move(file).or_empty();
}

void NameFileReader::from_kubelet_logs(const CgroupPath& path, OwnerNames& names) {
  for (const std::string& log : listing("var/log/containers")) {
    if (const auto found = parse_container_log_name(log, path.container_id)) names = *found;
  }
  if (!names.pod.empty() || path.pod_uid.empty()) return;
  for (const std::string& log : listing("var/log/pods")) {
    if (const auto found = parse_pod_log_name(log, path.pod_uid)) names = *found;
  }
}

std::vector<std::string> NameFileReader::docker_folders() {
  const auto daemon = parse_number<std::uint32_t>(read("run/docker.pid").or_empty());
  const std::string arguments =
      daemon ? root_.read("proc/" + std::to_string(*daemon) + "/cmdline").or_empty() : "";
  std::vector<std::string> folders;
  for (const std::string& folder :
       {relative(parse_dockerd_data_root(arguments)),
        relative(parse_docker_data_root(text_of(read("etc/docker/daemon.json")))),
        std::string("var/lib/docker"), std::string("var/snap/docker/common/var-lib-docker")}) {
    if (folder.empty()) continue;
    folders.push_back(folder);
    // With userns-remap, all is one level down, in a folder such as `100000.100000`.
    for (const std::string& name : listing(folder)) {
      if (contains(name, ".") && parse_number<double>(name))
        folders.push_back(join_path(folder, name));
    }
  }
  return folders;
}

void NameFileReader::from_runtime_files(const CgroupPath& path, OwnerNames& names) {
  const std::string& id = path.container_id;
  const auto consult = [&](const std::string& file, auto parse) {
    if (!names.container.empty()) return;
    if (!fill(names, text_of(read(file, kRuntimeFile)), parse)) ++malformed_;
  };
  for (const auto& [before, after] : kBundles) {
    consult(std::string(before) + id + std::string(after), parse_oci_config);
  }
  for (const std::string& folder : docker_folders()) {
    consult(join_path(folder, "containers/" + id + "/config.v2.json"), parse_docker_config);
  }
  const std::string moved =
      relative(parse_storage_root(text_of(read("etc/containers/storage.conf"))));
  for (const std::string& list :
       podman_lists(moved.empty() ? "var/lib/containers/storage" : moved)) {
    consult(list, [&](std::string_view text) { return parse_podman_list(text, id); });
  }
}

void NameFileReader::from_user_files(const CgroupPath& path, OwnerNames& names) {
  const std::string home_path = passwd_entry(path.login_uid.value_or(0)).home;
  const auto home = root_.below(relative(home_path));
  if (!home) return;
  const auto consult = [&](const std::string& file, auto parse) {
    if (!names.container.empty()) return;
    if (!fill(names, text_of(home->read_without_links(file, kUsersRuntimeFile)), parse))
      ++malformed_;
  };
  consult(".local/share/docker/containers/" + path.container_id + "/config.v2.json",
          parse_docker_config);
  // The user chooses this folder, so it is followed only within their home.
  const std::string moved = parse_storage_root(
      text_of(home->read_without_links(".config/containers/storage.conf", kSmallFile)));
  std::string_view folder = moved;
  const bool in_home = strip_prefix(folder, home_path + '/') || strip_prefix(folder, "$HOME/");
  if (!in_home || contains(folder, "..")) folder = ".local/share/containers/storage";
  for (const std::string& list : podman_lists(relative(folder))) {
    consult(list,
            [&](std::string_view text) { return parse_podman_list(text, path.container_id); });
  }
}

std::string NameFileReader::slurm_job_number(const std::string& directory) {
  for (const std::string& step : listing(directory)) {
    if (!step.starts_with("step_")) continue;
    const std::string pids = text_of(root_.read(directory + '/' + (step + "/slurm/cgroup.procs")));
    for (const std::string_view pid : split(pids, '\n')) {
      if (!parse_number<std::uint32_t>(pid)) continue;
      std::string number =
          parse_slurm_title(text_of(root_.read("proc/" + std::string(pid) + "/cmdline")));
      if (!number.empty()) return number;
    }
  }
  return {};
}

OwnerNames NameFileReader::owner(const CgroupPath& path, const std::string& directory) {
  OwnerNames names;
  // An id that a user wrote could be anybody's, so only that user's own files may name it.
  if (path.is_user_made) {
    from_user_files(path, names);
  } else if (!path.container_id.empty() || !path.pod_uid.empty()) {
    // The logs come first: their names serve every runtime, and no file need be opened.
    from_kubelet_logs(path, names);
    if (names.container.empty() && !path.container_id.empty()) from_runtime_files(path, names);
  }
  if (is_sluid(path.job_id)) {
    const auto place = directory.find(path.job_id);
    if (place != std::string::npos) {
      names.job_number = slurm_job_number(directory.substr(0, place + path.job_id.size()));
    }
  }
  return names;
}

}  // namespace gputally
