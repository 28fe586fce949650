"""gputally's declarations of NVML's binary interface, against NVIDIA's header."""

import re
from pathlib import Path

import pytest

from harness.support import PROJECT, program, require, run

LAYOUT = PROJECT / "tests/standins/nvml_layout.cpp"


@pytest.mark.parametrize("compiler", ["c++", "x86_64-w64-mingw32-g++-posix"])
def test_the_declared_layouts_are_nvidias(compiler, folder):
    places = [PROJECT / ".tools/cuda-nvml-dev", Path("/usr/local/cuda")]
    headers = [header for place in places for header in place.glob("targets/*/include/nvml.h")]
    headers += Path("/usr/include").glob("nvml.h")
    require(headers, "NVIDIA's nvml.h")
    # The header is linked alone, because its neighbours may belong to another C library.
    (folder / "nvml.h").symlink_to(headers[0])
    options = ["-std=c++20", "-fsyntax-only", "-H", "-I", PROJECT, "-I", folder]
    result = run(program(compiler), *options, LAYOUT)
    assert result.returncode == 0, [line for line in result.stderr.splitlines() if "error" in line]
    assert str(folder / "nvml.h") in result.stderr


def test_every_declaration_is_compared():
    declared = (PROJECT / "core/gpu/nvml/api.hpp").read_text()
    names = re.findall(r"^(?:struct|enum class) (\w+)", declared, re.M)
    names += re.findall(r"^constexpr \S+ (k\w+) =", declared, re.M)
    for enum, body in re.findall(r"^enum class (\w+).*?{(.*?)^}", declared, re.M | re.S):
        names += [f"{enum}::{name}" for name in re.findall(r"^  (\w+) =", body, re.M)]
    compared = set(re.findall(r"\w+(?:::\w+)?", LAYOUT.read_text()))
    compared |= {name.split("::")[0] for name in compared}
    # The room for metrics is compared as the size of GpmRequest.
    assert set(names) - compared == {"kGpmMetricRoom"}
