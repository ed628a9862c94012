import pytest

from tests.client.claude import Claude
from tests.client.mock_api import MockApi

pytest.register_assert_rewrite("tests.client.ledger")


@pytest.fixture
def project(world):
    return world.folder / "garden"


@pytest.fixture
def api(scripts):
    with MockApi(scripts) as api:
        yield api


@pytest.fixture
def claude(request, world, scratch_home, project, api):
    if not (program := request.config.getoption("--claude")):
        pytest.skip("needs a real Claude Code: --claude=PATH")
    claude = Claude(program, scratch_home, project, api)
    world.root = claude.root
    return claude
