#include "core/identity/owner.hpp"

#include "core/support/text.hpp"

namespace gputally {
namespace {

using Names = CgroupPath::Names;

constexpr std::size_t kShortIdLength = 12;

bool id_is_name(const CgroupPath& path) {
  return path.runtime == "lxc" || path.container_id.size() != 64;
}

bool is_rootless(const CgroupPath& path) {
  return path.is_user_made && path.names == Names::Container;
}

std::string pod_name(const Owner& owner) {
  return owner.pod.empty() ? "" : owner.pod_namespace + '/' + owner.pod;
}

void name_container(const CgroupPath& path, Owner& owner) {
  if (owner.container.empty() && path.runtime == "lxc") owner.container = path.container_id;
  const std::string short_id =
      id_is_name(path) ? path.container_id : path.container_id.substr(0, kShortIdLength);
  const std::string leaf = owner.container.empty() ? short_id : owner.container;
  const bool in_pod = !owner.pod_uid.empty() || !owner.pod.empty();
  owner.kind = in_pod ? "pod" : "container";
  // A container that is made anew under its old name is the same owner.
  owner.id = (in_pod ? owner.pod_uid + pod_name(owner) : path.runtime) + '/' + leaf;
  owner.name = pod_name(owner) + (owner.pod.empty() || leaf.empty() ? "" : "/") + leaf;
  if (owner.name.empty()) owner.name = "pod/" + owner.pod_uid;
  if (owner.name == kOther || owner.name == kUnknown) owner.name = "container/" + owner.name;
}

/// Whether a container's name could be taken for that of a job, a pod or a service.
bool looks_official(const CgroupPath& path, std::string_view name) {
  return path.runtime == "lxc" || contains(name, "/") || name.ends_with(".service") ||
         name.ends_with(".scope");
}

std::string_view tenant_of(const CgroupPath& path, const Owner& owner, std::string_view user,
                           std::string_view login) {
  if (!owner.pod_namespace.empty()) return owner.pod_namespace;
  if (path.job_uid || (path.names == Names::Job && path.is_host_job)) return user;
  // A login user may run programs under many uids, as in a user namespace.
  if (path.login_uid && !login.empty()) return login;
  if (!owner.maker.empty()) return owner.maker;
  return path.has_own_cgroup() ? "" : user;
}

}  // namespace

std::optional<std::uint32_t> person_of(const CgroupPath& path, std::optional<std::uint32_t> uid) {
  if (is_rootless(path)) return path.login_uid;
  return path.job_uid ? path.job_uid : uid;
}

std::string pod_claim(std::string_view uid) {
  return "pod " + std::string(uid);
}

std::string job_claim(std::string_view job_id) {
  return "job " + std::string(job_id);
}

Owner name_owner(const CgroupPath& path, const OwnerNames& names, std::string_view user,
                 std::string_view program, std::string_view login) {
  Owner owner{.container_id = path.container_id,
              .container = names.container,
              .job_id = names.job_number.empty() ? path.job_id : names.job_number};
  if (!path.is_user_made) {
    owner.pod_namespace = names.pod_namespace;
    owner.pod = names.pod;
    owner.pod_uid = path.pod_uid.empty() ? names.pod_uid : path.pod_uid;
  }
  const std::string users = std::string(user) + '/';
  switch (path.names) {
    case Names::Pod:
    case Names::Container:
      name_container(path, owner);
      break;
    case Names::Job:
      owner.name = path.scheduler + '/' + owner.job_id;
      owner.kind = "job";
      // An HTCondor slot runs one job after another.
      owner.id = path.scheduler == "condor" ? users + owner.name : owner.name;
      break;
    case Names::Service:
      owner = {.name = (path.is_scheduler_service() && user != "root" ? users : "") + path.unit,
               .kind = "service"};
      owner.id = owner.name;
      break;
    case Names::Nothing:
      owner = {.name = users + std::string(program), .kind = "program"};
      owner.id = owner.name;
      break;
  }
  if (is_rootless(path) || path.job_uid) owner.user = user;
  if (is_rootless(path)) {
    owner.maker = user;
    if (looks_official(path, owner.name)) owner.name = users + owner.name;
  } else if (!path.enclosure.empty()) {
    const bool pod_is_around = path.names == Names::Job && !owner.pod.empty();
    owner.maker = pod_is_around ? pod_name(owner) : path.enclosure.substr(0, kShortIdLength);
  }
  if (!owner.pod_uid.empty()) owner.claim = pod_claim(owner.pod_uid);
  if (path.is_host_job) owner.claim = job_claim(owner.job_id);
  owner.tenant = printable(tenant_of(path, owner, user, login));
  owner.id = printable(owner.kind + ' ' + owner.maker + ' ' + owner.id);
  owner.name = printable(owner.name);
  return owner;
}

bool lacks_names(const CgroupPath& path, const OwnerNames& names) {
  if (is_sluid(path.job_id) && names.job_number.empty()) return true;
  if (path.container_id.empty()) return !path.pod_uid.empty() && names.pod.empty();
  return !id_is_name(path) && names.container.empty();
}

}  // namespace gputally
