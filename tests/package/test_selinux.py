"""The SELinux module for collectd, compiled into Debian's reference policy."""

from harness.support import PROJECT, program, require, run

POLICY = PROJECT / ".tools/selinux-policy"
MODULE = PROJECT / "examples/selinux/gputally_collectd.cil"


def test_the_module_links_and_lets_collectd_use_ebpf_and_gpus(folder):
    require(POLICY.exists(), "the reference policy, which ./dev test --all unpacks")
    outputs = ("--output", folder / "policy", "--filecontext", folder / "contexts")
    result = run(
        program("secilc"), "--disable-neverallow", *outputs, *POLICY.iterdir(), MODULE, timeout=400
    )
    assert result.returncode == 0, result.stdout + result.stderr
    search = (program("sesearch"), "--allow", "--source", "collectd_t", "-ds", folder / "policy")
    rules = run(*search, check=True).stdout.splitlines()
    for target, permission in {
        "collectd_t:bpf": "prog_load",
        "collectd_t:capability2": "perfmon",
        "xserver_misc_device_t:chr_file": "ioctl",
    }.items():
        assert [rule for rule in rules if f" {target} " in rule and permission in rule]
    assert "/var/lib/gputally" in (folder / "contexts").read_text()
