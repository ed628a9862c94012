import pytest
from playwright.sync_api import expect

from tests.support.site import CHROMIUM, chromium, serving
from tests.support.world import PATIENCE

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    """Start one server for all tests, since that takes seconds. Its database is a link, followed at each read."""
    folder = tmp_path_factory.mktemp("server")
    with serving(folder / "link.db", folder) as site:
        yield site, folder / "link.db"


@pytest.fixture
def site(shared_server, world):
    site, link = shared_server
    link.unlink(missing_ok=True)
    link.symlink_to(world.db)
    return site


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("the page's tests in a browser need `chromium` on PATH")
    with chromium(tmp_path_factory.mktemp("browser")) as launched:
        yield launched


@pytest.fixture
def page(browser, site):
    """Open a page. A script error, a refusal by the policy, a dialog or a request to another host fails the test."""
    context = browser.new_context(base_url=site.address, viewport={"width": 1200, "height": 800})
    context.set_default_timeout(1000 * PATIENCE)
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((site.address, "data:")) or faults.append(request.url))
    yield page
    context.close()
    assert faults == []
