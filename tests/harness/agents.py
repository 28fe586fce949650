"""The real agents, each private to one test, offline and on loopback."""

import json
import os
import re
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from harness.support import CAPABILITIES, PROJECT, eventually, free_port, program, write

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(port, path, data=None, **query):
    """The status and body of a reply from loopback; status 0 if nobody listens yet."""
    url = f"http://127.0.0.1:{port}{path}?" + urllib.parse.urlencode(query, safe=":")
    try:
        with _DIRECT.open(url, data, timeout=20) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def documented(page, language):
    """The statements in a page's blocks of that language. A blank line parts two."""
    blocks = re.findall(f"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)
    return [statement for block in blocks for statement in block.split("\n\n")]


def example(name):
    return (PROJECT / "examples" / name).read_text()


class Collectd:
    def __init__(self, plugin, processes, folder):
        self.processes = processes
        self.folder = folder
        self.daemon_pid = None
        self.more_settings = ""
        plugins = folder / "plugins"
        plugins.mkdir()
        self.binary = program("collectd")
        shutil.copy(plugin, plugins)
        for name in ("csv", "logfile", "threshold", "unixsock"):
            shutil.copy(f"/usr/lib/collectd/{name}.so", plugins)

    def configure(self, options):
        """examples/collectd.conf, with `options` added to its block."""
        ours = example("collectd.conf").replace("</Plugin>", options + "\n</Plugin>")
        return write(
            self.folder / "collectd.conf",
            f"""Hostname "host"
            FQDNLookup false
            Interval 0.5
            Timeout 6
            BaseDir "{self.folder}"
            PIDFile "{self.folder}/pid"
            PluginDir "{self.folder}/plugins"
            TypesDB "/usr/share/collectd/types.db"
            LoadPlugin logfile
            <Plugin logfile>
              File "{self.folder}/log"
              LogLevel info
            </Plugin>
            LoadPlugin csv
            LoadPlugin unixsock
            <Plugin unixsock>
              SocketFile "{self.folder}/socket"
            </Plugin>
            {self.more_settings}
            {ours}""",
        )

    def start(self, options, daemonise=False, prefix=(), **more):
        command = [*prefix, self.binary, "-C", self.configure(options)] + (
            [] if daemonise else ["-f"]
        )
        self.process = self.processes.start(*command, stdout=subprocess.DEVNULL, **more)
        if daemonise:
            assert self.process.wait(10) == 0
            pid_file = self.folder / "pid"
            self.daemon_pid = int(eventually(lambda: pid_file.exists() and pid_file.read_text()))
        eventually(lambda: (self.folder / "host").exists() and (self.folder / "socket").exists())

    def _control(self, *words):
        command = [program("collectdctl"), "-s", self.folder / "socket", *words]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def identifiers(self):
        return [line.removeprefix("host/") for line in self._control("listval").splitlines()]

    def value(self, identifier):
        """A gauge's value or a total's rate; None if there is none yet."""
        found = re.match(r"\w+=(-?\d[-+.e\d]*)", self._control("getval", "host/" + identifier))
        return float(found[1]) if found else None

    def stored(self, identifier):
        """All the values that the csv plugin has written."""
        files = sorted((self.folder / "host").glob(identifier + "-[0-9]*"))
        lines = [line for file in files for line in file.read_text().splitlines()[1:]]
        return [float(line.split(",")[1]) for line in lines]

    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        if self.daemon_pid:
            os.kill(self.daemon_pid, 15)
            eventually(lambda: not (self.folder / "pid").exists())


class Netdata:
    """Its plugins directory holds gputally alone: the stock scripts contact cloud addresses."""

    def __init__(self, plugin, processes, folder, link=False):
        self.processes = processes
        self.folder = folder
        self.port = free_port()
        self.binary = program("netdata")
        for name in ("cache", "log", "plugins"):
            (folder / name).mkdir()
        self.plugin = folder / "plugins" / plugin.name
        (os.symlink if link else shutil.copy)(plugin, self.plugin)
        write(folder / "etc/.opt-out-from-anonymous-statistics", "")
        write(folder / "lib/cloud.d/cloud.conf", "[global]\nenabled = no\n")

    def start(self, options, user="root", prefix=(), **more):
        """Runs examples/netdata.conf, with `options` added to its command options."""
        folder = self.folder
        off = "proc diskspace cgroups tc idlejitter timex statsd".split()
        off += ["netdata monitoring", "enable running new plugins"]
        sections = {
            "global": {"run as user": user},
            "directories": {"config": folder / "etc", "stock config": folder / "etc"}
            | {name: folder / name for name in ("cache", "lib", "log", "plugins")}
            | {"home": folder / "lib"},
            "db": {"mode": "ram"},
            "web": {"bind to": f"127.0.0.1:{self.port}"},
            "ml": {"enabled": "no"},
            "logs": {"errors flood protection period": 0},
            "health": {"script to execute on alarm": "/bin/true", "run at least every seconds": 1},
            "plugins": dict.fromkeys(off, "no"),
        }
        text = ""
        for name, keys in sections.items():
            text += f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
        config = write(
            folder / "etc/netdata.conf", f"{text}{example('netdata.conf').rstrip()} {options}\n"
        )
        subprocess.run(["chown", "-R", user, folder], check=True)
        if user != "root" and not self.plugin.is_symlink():
            subprocess.run([program("setcap"), CAPABILITIES + "=p", self.plugin], check=True)
        # It replaces a socket in /tmp, so it gets a /tmp of its own.
        script = 'mount -t tmpfs tmpfs /tmp && exec "$@"'
        self.process = self.processes.start(
            *("unshare", "--mount", "sh", "-c", script, "sh"),
            *(*prefix, self.binary, "-D", "-c", config),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **more,
        )
        eventually(lambda: self.charts("source_status"), timeout=40)

    def plugin_pid(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        children = [pid for task in tasks for pid in (task / "children").read_text().split()]
        names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in children}
        return names["gputally.plugin\n"]

    def api(self, path, **query):
        status, body = fetch(self.port, "/api/v1/" + path, **query)
        return json.loads(body) if status == 200 else {}

    def charts(self, context, **labels):
        return [
            chart
            for chart in self.api("charts").get("charts", {}).values()
            if chart["context"] == "gputally." + context
            and labels.items() <= chart["chart_labels"].items()
        ]

    def latest(self, context, **labels):
        """The newest stored value of each dimension of the one such chart."""
        charts = self.charts(context, **labels)
        assert len(charts) <= 1, charts
        table = self.api("data", chart=charts[0]["id"], after=-3, format="json") if charts else {}
        for point in table.get("data", []):
            if None not in point:
                return dict(zip(table["labels"][1:], point[1:], strict=True))
        return {}

    def alerts(self):
        """The state of each alert that is raised, by name and chart."""
        raised = self.api("alarms").get("alarms", {}).values()
        return {(alert["name"], alert["chart"]): alert["status"] for alert in raised}

    def alert_text(self, name, chart):
        raised = self.api("alarms")["alarms"].values()
        return next(one["info"] for one in raised if (one["name"], one["chart"]) == (name, chart))

    def log(self):
        return (self.folder / "log/error.log").read_text(errors="replace")


class InfluxDb:
    def __init__(self, processes, folder):
        self.port = free_port()
        config = write(
            folder / "influxdb.conf",
            f"""reporting-enabled = false
            bind-address = "127.0.0.1:{free_port()}"
            [meta]
            dir = "{folder}/meta"
            [data]
            dir = "{folder}/data"
            wal-dir = "{folder}/wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "127.0.0.1:{self.port}"
            """,
        )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.start(program("influxd"), "-config", config, **quiet)
        eventually(lambda: fetch(self.port, "/query", b"", q="CREATE DATABASE d")[0] == 200)

    def write(self, text):
        assert fetch(self.port, "/write", text.encode(), db="d") == (204, "")

    def select(self, query):
        """Rows as dictionaries, less their nulls."""
        _, body = fetch(self.port, "/query", db="d", epoch="ms", q=query)
        return [
            {
                key: value
                for key, value in zip(series["columns"], values, strict=True)
                if value is not None
            }
            for series in json.loads(body)["results"][0].get("series", [])
            for values in series["values"]
        ]
