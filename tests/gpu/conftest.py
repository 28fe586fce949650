import pytest


@pytest.fixture
def start(gputally, nvml):
    """Starts `gputally json` on the stand-in for NVML."""

    def launch(*arguments, age="current", **options):
        return gputally.json(*arguments, env=nvml.environment(age), **options)

    return launch
