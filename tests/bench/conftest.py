import pytest

from harness.cgroups import Cgroup


@pytest.fixture
def cgroup(build):
    made = Cgroup.for_pods()
    yield made
    made.remove()
