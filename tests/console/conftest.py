import pytest

from tests.console.site import ADMIN, Tab, chromium, named_edges, save_bundles, serving


@pytest.fixture(scope="package")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console-bundles")
    save_bundles(folder)
    return folder


@pytest.fixture(scope="package")
def service(bundles, edge_bundle, edge_history):
    """The graph `names` has an incident for each of NAMES."""
    with serving(bundles, names=edge_bundle) as service:
        rows = named_edges(edge_history["t"][-1]).rows()
        edges = [{"u": u, "v": v, "t": t, "m": message} for u, v, t, *message in rows]
        service.http.put("/v1/graphs/names/threshold", json={"rule": "fixed", "value": 2}).raise_for_status()
        service.http.post("/v1/graphs/names/edges", json=edges).raise_for_status()
        yield service


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running in this thread, so it must end before other tests start theirs."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    tab = Tab(browser)
    yield tab
    tab.context.close()


@pytest.fixture(scope="package")
def signed_in(browser, service):
    tab = Tab(browser)
    tab.sign_in(service.url, ADMIN)
    yield tab
    tab.context.close()


@pytest.fixture
def visit(signed_in, service):
    """Opens a view. The test fails if the page logs an error, or asks anything of another server."""

    def visit(view):
        signed_in.page.goto(f"{service.url}/#/{view}")
        return signed_in.page

    signed_in.errors.clear()
    yield visit
    assert signed_in.errors == []
    assert [url for url in signed_in.requests if not url.startswith(f"{service.url}/")] == []
