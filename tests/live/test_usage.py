"""CPU, run-queue wait, switches, I/O and memory, from each way of reading them."""

import contextlib
import os
import statistics
import time
from pathlib import Path

import pytest

from harness.processes import release
from harness.support import GPU, MODES

pytestmark = pytest.mark.long

SERVICE = "system.slice/job.service"


def mean(monitor, field, polls=3, kind="process", **labels):
    monitor.fresh()
    return statistics.mean(monitor.next().one(kind, **labels)[field] for _ in range(polls))


def assert_no_total_falls(history, kind, **labels):
    highest = {}
    for report in history:
        for row in report.all(kind, **labels):
            for field, value in row.items():
                if field.endswith("_total"):
                    key = (row.get("name"), field)
                    assert value >= highest.get(key, 0), key
                    highest[key] = value
    assert highest


def test_four_threads_on_one_cpu_wait_three_seconds_a_second(gputally, processes, cgroup, workload):
    watch = ("--watch-cgroups", cgroup.name)
    traced = gputally.json(*watch, "--runqueue-histogram", interval=1)
    files = gputally.json(*watch, "--bpf", "off", interval=1)
    spinner = processes.start(workload, "spin", 4, cgroup=cgroup)
    os.sched_setaffinity(spinner.pid, [max(os.sched_getaffinity(0))])
    release(spinner)

    traced.fresh()
    by_files = mean(files, "runqueue_s", pid=spinner.pid)
    rows = [traced.next().one("process", pid=spinner.pid) for _ in range(4)][1:]
    by_iterator, by_hooks, cpu = (
        statistics.mean(row[field] for row in rows)
        for field in ("runqueue_s", "runqueue_traced_s", "cpu_cores")
    )
    print(f"iterator {by_iterator:.3f}, hooks {by_hooks:.3f}, /proc {by_files:.3f}, CPU {cpu:.3f}")
    # Whatever else runs on that CPU turns the spinner's own second into waiting too.
    assert by_iterator == pytest.approx(3 + (1 - cpu), abs=0.1)
    assert by_hooks == pytest.approx(by_iterator, abs=0.1)
    assert by_files == pytest.approx(by_iterator, abs=0.2)
    assert rows[-1]["threads"] == 4
    waits = [rows[-1][f"runqueue_p{share}_seconds"] for share in (50, 95, 99)]
    assert waits == sorted(waits)
    assert waits[0] == pytest.approx(by_iterator / rows[-1]["ctx_involuntary_s"], rel=0.6)


def test_the_iterator_and_proc_agree(gputally, processes, cgroup, folder):
    job = processes.puppet(cgroup=cgroup, cwd=folder)
    job.run(f"""
def work(path):
    fd = os.open(path, os.O_CREAT | os.O_RDWR)
    os.write(fd, bytes(4 << 20))
    os.fsync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.pread(fd, 4 << 20, 0)
    sum(range(3_000_000))
    for _ in range(50):
        time.sleep(0.001)
    done.release()
    time.sleep(60)
done = threading.Semaphore(0)
ballast = b"x" * (64 << 20)
for name in "abc":
    threading.Thread(target=work, args=("{folder}/" + name,)).start()
for name in "abc":
    done.acquire()
""")
    monitors = [gputally.json("--watch-cgroups", cgroup.name, "--bpf", mode) for mode in MODES]
    traced, polled, files = (one.fresh().one("process", pid=job.pid) for one in monitors)
    assert files["threads"] == 4
    assert files["rss_bytes"] > 64 << 20
    assert files["write_bytes_total"] >= 12 << 20
    assert files["read_bytes_total"] >= 12 << 20
    assert files["ctx_voluntary_total"] >= 150
    assert (files["cwd"], files["cgroup"]) == (str(folder), "/" + cgroup.name)
    for row in (traced, polled, files):
        del row["unix_ms"]
    assert polled == files
    assert {key: traced[key] for key in files} == files


@pytest.mark.parametrize("mode", MODES)
def test_a_loop_that_makes_no_syscalls_has_a_row(gputally, processes, cgroup, workload, mode):
    spinner = processes.start(workload, "spin", 1)
    release(spinner)
    monitor = gputally.json("--bpf", mode, env=os.environ | {"WATCH_CGROUPS": f"x, {cgroup.name}"})
    assert not monitor.fresh().find("process", pid=spinner.pid)
    cgroup.enter(spinner.pid)
    report = monitor.fresh()
    assert report.one("process", pid=spinner.pid)["workload"] == "no-gpu"
    rows = [monitor.next().one("process", pid=spinner.pid) for _ in range(4)]
    busy = statistics.mean(row["cpu_cores"] + row["runqueue_s"] for row in rows)
    assert busy == pytest.approx(1, abs=0.15)
    assert not monitor.fresh().all("process_syscall", pid=spinner.pid)


def test_short_lived_processes_count_toward_their_owner(gputally, processes, cgroup, workload):
    monitor = gputally.json("--watch-cgroups", cgroup.name, interval=1)
    parent = processes.start(workload, "churn", 2000, 50, cgroup=cgroup.child(SERVICE))
    release(parent)
    children = float(parent.stdout.readline())
    monitor.fresh()
    report = monitor.next()
    counted = report.one("owner", owner="job.service")["cpu_seconds_total"]
    counted -= report.one("process", pid=parent.pid)["cpu_seconds_total"]
    print(f"getrusage {children:.4f} s, gputally {counted:.4f} s")
    assert counted == pytest.approx(children, rel=0.02)
    calls = {row["name"]: row for row in report.all("owner_syscall", owner="job.service")}
    assert calls["getppid"]["calls_total"] == 2000 * 50
    assert calls["exit_group"]["calls_total"] == 2000
    assert report.one("source", source="bpf")["dropped_total"] == 0
    assert_no_total_falls(monitor.history, "owner", owner="job.service")
    assert_no_total_falls(monitor.history, "owner_syscall", owner="job.service")


def test_a_job_and_its_cgroup_that_end_between_two_polls(gputally, processes, cgroup, workload):
    monitor = gputally.telegraf("--watch-cgroups", cgroup.name)
    monitor.tick()
    service = cgroup.child(SERVICE)
    parent = processes.start(workload, "churn", 20, 500, cgroup=service)
    release(parent)
    parent.communicate()
    service.remove()
    report = monitor.tick()
    assert report.one("owner_syscall", owner="job.service", name="getppid")["calls_total"] == 10000


@pytest.mark.parametrize("mode", MODES)
def test_threads_that_have_exited_stay_in_the_totals(gputally, processes, cgroup, workload, mode):
    job = processes.start(workload, "threads", 400, cgroup=cgroup)
    monitor = gputally.json("--watch-cgroups", cgroup.name, "--bpf", mode, interval=0.1)
    release(job)
    truth = float(job.stdout.readline())
    monitor.fresh()
    row = monitor.next().one("process", pid=job.pid)
    assert row["cpu_seconds_total"] == pytest.approx(truth, rel=0.02)
    assert_no_total_falls(monitor.history, "process", pid=job.pid)


@pytest.mark.parametrize("mode", MODES)
def test_no_total_falls_when_a_member_exits(gputally, processes, cgroup, mode):
    service = cgroup.child(SERVICE)
    _, leaver = processes.puppet(cgroup=service), processes.puppet(cgroup=service)
    monitor = gputally.json("--watch-cgroups", cgroup.name, "--bpf", mode)
    leaver.run("sum(range(10_000_000))")
    before = monitor.fresh().one("owner", owner="job.service")
    leaver.end()
    monitor.fresh()
    after = monitor.next().one("owner", owner="job.service")
    assert (before["processes"], after["processes"]) == (2, 1)
    assert 0.02 < before["cpu_seconds_total"] <= after["cpu_seconds_total"]
    assert_no_total_falls(monitor.history, "owner", owner="job.service")


@pytest.mark.parametrize("mode", MODES)
def test_a_reused_pid_inherits_nothing(gputally, processes, cgroup, mode):
    first = processes.puppet(cgroup=cgroup, name="first")
    options = ("--watch-cgroups", cgroup.name, "--device", "/dev/full", "--processes", "all")
    monitor = gputally.telegraf(*options, "--bpf", mode)
    monitor.tick()
    first.run(f"ioctls({first.open('/dev/full')}, 9); sum(range(20_000_000))")
    before = monitor.tick().one("process", pid=str(first.pid))
    first.end()
    for _ in range(50):
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
        second = processes.start("cat", cgroup=cgroup)
        if second.pid == first.pid:
            break
    assert second.pid == first.pid

    row = monitor.tick().one("process", pid=str(first.pid))
    assert (row["comm"], row["workload_no_gpu"], row.get("ioctls_total", 0)) == ("cat", 1, 0)
    assert row["cpu_seconds_total"] < before["cpu_seconds_total"] / 4
    assert "cpu_cores" not in row
    assert "since_last_gpu_ioctl_ms" not in row


def test_files_kept_open_for_a_busy_process_give_its_figures_and_go_with_it(
    gputally, processes, cgroup
):
    job = processes.puppet(cgroup=cgroup)
    watch = ("--watch-cgroups", cgroup.name, "--processes", "all", "--bpf", "off")
    monitor = gputally.telegraf(*watch)

    def kept():
        links = []
        for link in Path(f"/proc/{monitor.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links += [int(link.name)] if f"/proc/{job.pid}/" in os.readlink(link) else []
        return links

    def switches():
        job.run("[time.sleep(0.001) for _ in range(100)][0]")
        return monitor.tick().one("process", pid=str(job.pid))["ctx_voluntary_total"]

    _, before, after = (switches() for _ in range(3))
    assert after - before >= 100
    assert len(kept()) == 4
    assert min(kept()) >= 1024
    job.end()
    assert not monitor.tick().all("process")
    assert not kept()


def test_an_exec_from_a_thread_counts_nothing_twice(gputally, processes, cgroup):
    job = processes.puppet(cgroup=cgroup)
    monitor = gputally.json("--watch-cgroups", cgroup.name)
    job.run("""
def work():
    sum(range(20_000_000))
    [os.getppid() for _ in range(100)]
    time.sleep(0.6)
    os.execv("/bin/sleep", ["sleep", "60"])
threading.Thread(target=work).start()
""")
    monitor.row_when("process", lambda row: row["comm"] == "sleep", pid=job.pid)
    report = monitor.fresh()
    ticks = sum(map(int, Path(f"/proc/{job.pid}/stat").read_text().split()[13:15]))
    row = report.one("process", pid=job.pid)
    assert row["cpu_seconds_total"] == pytest.approx(ticks / 100, abs=0.03)
    assert row["exe"].endswith("/sleep")
    assert report.one("process_syscall", pid=job.pid, name="getppid")["calls_total"] == 100


def test_syscall_rates(gputally, processes, cgroup):
    job = processes.puppet(cgroup=cgroup)
    monitor = gputally.json("--watch-cgroups", cgroup.name, "--device", GPU, interval=0.5)
    job.run("len([os.getppid() for _ in range(3000)] + [libc.syscall(-7), libc.syscall(100000)])")
    report = monitor.fresh()
    assert report.one("process_syscall", pid=job.pid, name="other")["calls_total"] == 2

    def observed(report):
        device = report.one("device", gpu=GPU)
        return sum(device[f"{part}_seconds_total"] for part in ("free", "idle", "busy", "unknown"))

    calls = 0
    for earlier, later in zip(monitor.history, monitor.history[1:], strict=False):
        rate = later.find("process_syscall", pid=job.pid, name="getppid").get("rate_per_sec", 0)
        calls += rate * (observed(later) - observed(earlier))
    assert calls == pytest.approx(3000, rel=0.01)


def test_memory_that_is_taken_from_a_sleeping_process_shows_within_ten_seconds(
    gputally, processes, cgroup, folder
):
    size = 64 << 20
    path = folder / "mapped"
    path.write_bytes(bytes(size))
    sleeper = processes.puppet(cgroup=cgroup)
    sleeper.run(f"len(data := mmap.mmap({sleeper.open(path)}, 0, prot=mmap.PROT_READ))")
    sleeper.run("sum(data[::4096])")
    monitor = gputally.json("--watch-cgroups", cgroup.name)
    before = monitor.row_when("owner", lambda row: row["rss_bytes"] > size)
    os.truncate(path, 0)
    after = monitor.row_when("owner", lambda row: row["rss_bytes"] < size)
    assert after["unix_ms"] - before["unix_ms"] <= 10_000
    assert after["ctx_voluntary_total"] == before["ctx_voluntary_total"]


def test_a_process_that_wakes_from_a_long_sleep_counts_nothing_twice(gputally, processes, cgroup):
    job = processes.puppet(cgroup=cgroup)
    monitor = gputally.json(
        "--watch-cgroups", cgroup.name, "--bpf", "trace", "--runqueue-histogram"
    )
    calls = "len([os.getppid() for _ in range(100)])"
    job.run(calls)
    job.run("sum(range(10**7))")
    time.sleep(1)
    before = monitor.fresh().one("owner")
    time.sleep(32)  # What is known of a thread that has gone is kept for 30 s.
    job.run(calls)
    report = monitor.fresh()
    assert report.one("owner_syscall", name="getppid")["calls_total"] == 200
    assert 0 < report.one("owner")["cpu_seconds_total"] - before["cpu_seconds_total"] < 0.02


def test_caps_admit_holders_first_and_sum_the_rest(gputally, host):
    for number in range(5):
        host.process(100 + number, f"job{number}", nodes=[(195, 0)] if number == 4 else [])
    options = ("--watch-cgroups", "/", *host.options)
    whole = gputally.json(*options).fresh()
    capped = gputally.json(*options, "--max-processes", 2, "--max-owners", 2).fresh()
    assert capped.find("process", pid=104)
    assert capped.find("owner", owner="user1/job4")
    for kind in ("process", "owner"):
        assert len(capped.all(kind)) == 3
        assert capped.one(kind, owner="other")["folded"] == len(whole.all(kind)) - 2
        rss = [sum(row["rss_bytes"] for row in report.all(kind)) for report in (whole, capped)]
        assert rss[0] == rss[1]
