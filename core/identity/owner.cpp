#include "core/identity/owner.hpp"

#include "core/support/text.hpp"

namespace gputally {
namespace {

using Names = CgroupPath::Names;

constexpr std::size_t kShortIdLength = 12;

bool id_is_name(const CgroupPath& path) {
  return path.runtime == "lxc" || path.container_id.size() != 64;
}

void name_container(const CgroupPath& path, Owner& owner) {
  if (owner.container.empty() && path.runtime == "lxc") owner.container = path.container_id;
  const std::string short_id =
      id_is_name(path) ? path.container_id : path.container_id.substr(0, kShortIdLength);
  owner.name = owner.container.empty() ? short_id : owner.container;
  owner.kind = owner.pod_uid.empty() && owner.pod.empty() ? "container" : "pod";
  if (!owner.pod.empty()) owner.name = owner.pod_namespace + '/' + owner.pod + '/' + owner.name;
  if (owner.name == kOther || owner.name == kUnknown) owner.name = "container/" + owner.name;
}

}  // namespace

Owner name_owner(const CgroupPath& path, const OwnerNames& names, std::string_view user,
                 std::string_view program) {
  Owner owner{.container_id = path.container_id,
              .pod_namespace = names.pod_namespace,
              .pod = names.pod,
              .pod_uid = path.pod_uid.empty() ? names.pod_uid : path.pod_uid,
              .container = names.container,
              .job_id = names.job_number.empty() ? path.job_id : names.job_number};
  switch (path.names) {
    case Names::Pod:
    case Names::Container:
      name_container(path, owner);
      break;
    case Names::Job:
      owner.name = path.scheduler + '/' + owner.job_id;
      owner.kind = "job";
      break;
    case Names::Service:
      owner = {.name = path.unit, .kind = "service"};
      break;
    case Names::Nothing:
      owner = {.name = std::string(user) + '/' + std::string(program), .kind = "program"};
      break;
  }
  // Two names that print alike must be one owner, or they would be two rows of one series.
  owner.name = printable(owner.name);
  return owner;
}

bool lacks_names(const CgroupPath& path, const OwnerNames& names) {
  if (is_sluid(path.job_id) && names.job_number.empty()) return true;
  return path.names >= Names::Container && !id_is_name(path) && names.container.empty();
}

}  // namespace gputally
