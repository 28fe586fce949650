#include "core/identity/cgroup_path.hpp"

#include "core/identity/owner.hpp"
#include "core/linux/host/membership.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

std::string id(char digit = 'a') {
  return std::string(64, digit);
}  // NOLINT(modernize-return-braced-init-list)

std::string owner_of(const std::string& path, const OwnerNames& names = {}) {
  const Owner owner = name_owner(parse_cgroup_path(path), names, "user1", "python");
  return owner.kind + ' ' + owner.name;
}

TEST_CASE("every public cgroup path gives its listed values", "[.samples]") {
  for (auto& row : sample_table("cgroup-paths.tsv")) {
    CAPTURE(row["path"]);
    const CgroupPath parsed = parse_cgroup_path(row["path"]);
    const std::string runtime = parsed.runtime.empty() ? parsed.scheduler : parsed.runtime;
    CHECK((runtime.empty() ? "none" : runtime) == row["runtime"]);
    CHECK(parsed.container_id == row["container_id"]);
    CHECK(parsed.pod_uid == row["pod_uid"]);
    CHECK(parsed.job_id == row["job_id"]);
    CHECK(parsed.unit == row["unit"]);
  }
}

TEST_CASE("the owner is the first that fits") {
  const std::string pod = "/kubepods.slice/kubepods-pod00000000_1111_2222_3333_444444444444.slice/";
  CHECK(owner_of(pod + "crio-" + id() + ".scope/container", {"ml", "train-0", "", "main"}) ==
        "pod ml/train-0/main");
  CHECK(owner_of(pod + "crio-" + id() + ".scope", {"ml", "train-0"}) ==
        "pod ml/train-0/aaaaaaaaaaaa");
  CHECK(owner_of(pod + "crio-conmon-" + id() + ".scope", {"ml", "train-0"}) == "pod ml/train-0");
  CHECK(owner_of(pod + "kata_x") == "pod pod/00000000-1111-2222-3333-444444444444");
  CHECK(owner_of("/machine.slice/libpod-" + id() + ".scope", {.container = "web"}) ==
        "container web");
  CHECK(owner_of("/machine.slice/libpod-conmon-" + id() + ".scope") == "program user1/python");
  CHECK(owner_of("/docker/" + id(), {.container = "other"}) == "container container/other");
  CHECK(owner_of("/slurm/uid_1/job_9/step_0/docker/" + id()) == "container aaaaaaaaaaaa");
  CHECK(owner_of("/lxc.payload.db/init.scope") == "container db");
  CHECK(owner_of("/lxc.monitor.db") == "program user1/python");
  CHECK(owner_of(R"(/machine.slice/machine-lxc\x2d4242\x2dmy\x2ddb.scope)") == "container my-db");
  CHECK(owner_of("/slurm_gpu07/uid_1/job_77/step_batch") == "job slurm/77");
  CHECK(owner_of("/system.slice/gpu07_slurmstepd.scope/job_78/step_1/user/task_3") ==
        "job slurm/78");
  CHECK(owner_of("/system.slice/slurmstepd.scope/s0123456789ABC/step_0", {.job_number = "79"}) ==
        "job slurm/79");
  CHECK(owner_of("/torque/55[2].head") == "job torque/55[2]");
  CHECK(owner_of("/pbs_jobs.service/jobid/56.head") == "job pbs/56");
  CHECK(owner_of("/nomad.slice/reserve.slice/0a1b-2c.my.task.scope") == "job nomad/0a1b-2c");
  CHECK(owner_of("/system.slice/nomad.service") == "service nomad.service");
  CHECK(owner_of(R"(/system.slice/system-x.slice/my\x2dapp@1.service/worker)") ==
        "service my-app@1.service");
  CHECK(owner_of("/user.slice/user-7.slice/user@7.service/app.slice/x.service") ==
        "program user1/python");
  CHECK(owner_of("/job_5") == "program user1/python");
  CHECK(owner_of("") == "program user1/python");
}

TEST_CASE("each scheduler's jobs are owners of their own") {
  CHECK(owner_of("/pbspro.service/jobid/56.head") == "job pbs/56");
  CHECK(owner_of("/site.service/jobid/57[3].head.example") == "job pbs/57[3]");
  CHECK(owner_of("/pbs_jobs.service/jobs/58/task") == "job pbs/58");
  CHECK(owner_of("/pbs_jobs.service/jobs/58.3") == "job pbs/58[3]");
  CHECK(owner_of("/htcondor/condor_var_lib_condor_execute_slot1_3@node1") == "job condor/slot1_3");
  const std::string slot = "/_var_lib_condor_execute_slot1_4";
  const std::string condor = "/system.slice/condor.service/htcondor" + slot + ".slice";
  CHECK(owner_of(condor + slot + ".scope") == "job condor/slot1_4");
  CHECK(owner_of("/lsf/cluster1/job.1234.5678.1500000000/tsk.1.2") == "job lsf/1234");
  CHECK(owner_of("/system.slice/pbs.service") == "service user1/pbs.service");
  CHECK(owner_of("/system.slice/slurmd.service") == "service user1/slurmd.service");

  const Membership hybrid = parse_membership(
      "4:memory:/pbspro.service/jobid/56.head\n0::/system.slice/pbs.service\n", {});
  CHECK(hybrid.parsed.job_id == "56");
  CHECK(parse_membership("0::/system.slice/pbs.service\n", {"/"}).unified.own.empty());
}

TEST_CASE("a job inside a pod is an owner, and is not the host's job of that number") {
  const std::string job = "/system.slice/slurmstepd.scope/job_7/step_0";
  const std::string pod = "/kubepods/pod00000000-1111-2222-3333-444444444444/" + id();
  const Owner inner = name_owner(parse_cgroup_path(pod + job), {"hpc", "slurmd-0"}, "user1", "");
  const Owner outer = name_owner(parse_cgroup_path(job), {}, "user1", "");
  CHECK((inner.name == "slurm/7" && inner.kind == "job" && inner.maker == "hpc/slurmd-0"));
  CHECK(inner.id != outer.id);
  CHECK(inner.claim == pod_claim("00000000-1111-2222-3333-444444444444"));
  CHECK(outer.claim == job_claim("7"));
  CHECK(parse_membership("3:cpu:" + pod + "\n0::" + pod + job + '\n', {}).parsed.job_id == "7");
  CHECK(parse_cgroup_path(pod + "/docker/" + id('b')).container_id == id());
}

TEST_CASE("a cgroup that a user made names nothing but that user's own") {
  const std::string own = "/user.slice/user-7.slice/user@7.service/";
  CHECK(owner_of(own + "slurm/job_1") == "program user1/python");
  CHECK(owner_of(own + "lxc.payload.web.service") == "container user1/web.service");
  CHECK(owner_of(own + "libpod-" + id() + ".scope", {.container = "slurm/1"}) ==
        "container user1/slurm/1");
  const CgroupPath forged = parse_cgroup_path(
      own + "user-0.slice/user@0.service/pod00000000-1111-2222-3333-444444444444/" + id());
  const Owner owner = name_owner(forged, {"ml", "train-0", "uid", "main"}, "user1", "");
  CHECK(person_of(forged, 100007) == 7);
  CHECK((owner.kind == "container" && owner.user == "user1" && owner.maker == "user1"));
  CHECK((owner.pod.empty() && owner.pod_uid.empty() && owner.claim.empty()));
}

TEST_CASE("on a hybrid host the line that names the most wins, colons and all") {
  const std::string path =
      "/system.slice/containerd.service/"
      "kubepods-pod00000000_1111_2222_3333_444444444444.slice:cri-containerd:" +
      id();
  const Membership found =
      parse_membership("4:cpu,cpuacct:" + path +
                           "/sub\n3:memory:/system.slice\n0::/system.slice/containerd.service\n",
                       {"kubepods"});
  CHECK(found.watched);
  CHECK(found.parsed.container_id == id());
  CHECK(found.parsed.pod_uid == "00000000-1111-2222-3333-444444444444");
  CHECK(found.cpuacct.own == path);
  CHECK(found.cpu.leaf == path + "/sub");
  CHECK(found.memory.own.empty());
  CHECK(found.unified.own.empty());
}

TEST_CASE("a path that leads out of a cgroup namespace names its container but no files") {
  const Membership found = parse_membership("0::/../docker-" + id() + ".scope\n", {});
  CHECK(found.parsed.container_id == id());
  CHECK(found.unified.leaf.empty());
}

TEST_CASE("a container with no name is none") {
  CHECK(parse_cgroup_path("/lxc.payload./x").names == CgroupPath::Names::Nothing);
  CHECK(parse_cgroup_path("/machine-lxc\\x2d.scope").names == CgroupPath::Names::Service);
}

}  // namespace
}  // namespace gputally::testing
