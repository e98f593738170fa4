import pytest
import slurm as daemons
from hosts import Host


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    with daemons.running(tmp_path_factory.mktemp("slurm")) as running:
        yield running


@pytest.fixture
def host(tmp_path, slurm):
    """A login node. Start its commands under `slurm.enter`."""
    yield Host(tmp_path).set(**slurm.variables)
    slurm.clear()
