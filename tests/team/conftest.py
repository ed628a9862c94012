import pytest

from tests.support import postgres
from tests.support.team import Machine, TeamDatabase


@pytest.fixture(scope="package")
def cluster():
    if not postgres.programs():
        pytest.skip("the team database's tests need a PostgreSQL server: `initdb` is not installed")
    with postgres.primary() as running:
        yield running


@pytest.fixture
def store(cluster):
    return TeamDatabase(cluster)


@pytest.fixture
def machine(store, tmp_path):
    """Return a function that makes a machine for ada, or for another login."""
    return lambda name, login="ada": Machine(tmp_path / name, store.dsn(login))


@pytest.fixture
def desk(machine):
    return machine("desk")


@pytest.fixture
def world(desk):
    """Make `spawn` start its processes on the desk machine."""
    return desk
