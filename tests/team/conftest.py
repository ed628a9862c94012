import pytest

from tests.support import postgres
from tests.support.team import Machine, TeamStore


@pytest.fixture(scope="package")
def cluster():
    if not postgres.programs():
        pytest.skip("the team store's tests need a PostgreSQL server: `initdb` is not installed")
    with postgres.primary() as running:
        yield running


@pytest.fixture
def store(cluster):
    return TeamStore(cluster)


@pytest.fixture
def machine(store, tmp_path):
    """Makes a machine of ada's, or of another login's."""
    return lambda name, login="ada": Machine(tmp_path / name, store.dsn(login))


@pytest.fixture
def desk(machine):
    return machine("desk")


@pytest.fixture
def world(desk):
    """So that `spawn` starts its processes there."""
    return desk
