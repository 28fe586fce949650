"""A running gputally, and its reports."""

import json
import queue
import re
import threading
import time

# The last row of every report, on Linux and on Windows.
LAST_SOURCES = ("holders", "process")


class Report(list):
    """The rows of one report, each a dictionary."""

    def all(self, kind, **labels):
        wanted = (labels | {"kind": kind}).items()
        return [row for row in self if all(row.get(key) == value for key, value in wanted)]

    def find(self, kind, **labels):
        """The one such row, or an empty one."""
        rows = self.all(kind, **labels)
        assert len(rows) <= 1, rows
        return rows[0] if rows else {}

    def one(self, kind, **labels):
        row = self.find(kind, **labels)
        assert row, f"no {kind} row with {labels} among {self.all(kind)}"
        return row


def reports_in(text):
    """The reports in the whole output of `gputally json`."""
    reports = [Report()]
    for row in map(json.loads, text.splitlines()):
        reports[-1].append(row)
        if row.get("source") in LAST_SOURCES:
            reports.append(Report())
    return reports[:-1]


def parse_line_protocol(line):
    """A row in the shape of JSON's, but with the agents' numbers for states."""
    head, fields, nanoseconds = re.split(r"(?<!\\) ", line.rstrip("\n"))
    measurement, *tags = re.split(r"(?<!\\),", head)
    row = {"kind": measurement.removeprefix("gputally_"), "unix_ms": int(nanoseconds) // 10**6}
    for tag in tags:
        key, value = tag.split("=", 1)
        row[key] = re.sub(r"\\([ ,=])", r"\1", value)
    for field in fields.split(","):
        key, value = field.split("=")
        row[key] = int(value[:-1]) if value.endswith("i") else float(value)
    return row


class Monitor:
    """Reads `gputally json` or `gputally telegraf`."""

    def __init__(self, process, log_path, parse):
        self.process = process
        self.log_path = log_path
        self.history = []
        self._reports = queue.Queue()
        threading.Thread(target=self._read, args=(parse,), daemon=True).start()

    def _read(self, parse):
        report, text = Report(), ""
        try:
            for line in self.process.stdout:
                report.append(parse(line))
                text += line
                if report[-1].get("source") in LAST_SOURCES:
                    report.text = text
                    self._reports.put(report)
                    report, text = Report(), ""
        finally:
            self._reports.put(None)

    def log(self):
        return self.log_path.read_text()

    def next(self, timeout=30):
        report = self._reports.get(timeout=timeout)
        assert report is not None, "gputally has ended: " + self.log()
        self.history.append(report)
        return report

    def fresh(self):
        """The first report whose poll begins after now."""
        now = time.time() * 1000
        while (report := self.next())[0]["unix_ms"] < now:
            pass
        return report

    def tick(self):
        """Asks for a report as Telegraf does."""
        print(file=self.process.stdin, flush=True)
        return self.next()

    def until(self, probe, timeout=20):
        """The first true result of `probe` on a report from now on."""
        deadline = time.monotonic() + timeout
        report = self.fresh()
        while not (result := probe(report)):
            assert time.monotonic() < deadline, f"not within {timeout} s; last: {list(report)}"
            report = self.next()
        return result

    def row_when(self, kind, test=lambda row: True, timeout=20, **labels):
        def probe(report):
            row = report.find(kind, **labels)
            return row and test(row) and row

        return self.until(probe, timeout)


class Launcher:
    def __init__(self, binary, processes, folder):
        self.binary = binary
        self.processes = processes
        self.folder = folder

    def _start(self, command, arguments, parse, prefix=(), binary=None, **options):
        log_path = self.folder / f"gputally-{len(self.processes.started)}.log"
        with log_path.open("w") as log:
            words = (*prefix, binary or self.binary, command, "--config", "", *arguments)
            return Monitor(self.processes.start(*words, stderr=log, **options), log_path, parse)

    def json(self, *arguments, interval=0.25, wait=True, **options):
        """With `wait`, it has made its first report by the time that it is returned."""
        monitor = self._start("json", ("--interval", interval, *arguments), json.loads, **options)
        if wait:
            monitor.next()
        return monitor

    def telegraf(self, *arguments, **options):
        return self._start("telegraf", arguments, parse_line_protocol, **options)
