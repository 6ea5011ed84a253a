"""The page's server and browser."""

import shutil
import subprocess
from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright

from browsing import CHROMIUM, opened
from scripted import Endpoint
from serving import serving

AXE = "axe-core@4.14.1"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Tests share it, so one that lists or counts things does so in its own `project`."""
    with Endpoint() as endpoint, serving(tmp_path_factory.mktemp("served"), endpoint) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright is open, `asyncio.run` fails in this thread."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def project():
    return uuid4().hex


@pytest.fixture
def page(browser, server, project):
    with opened(browser, server.link) as page:
        page.goto(f"{server.origin}/#project={project}")
        expect(page.get_by_label("Project", exact=True)).to_have_value(project)
        yield page


@pytest.fixture(scope="session")
def axe_script(tmp_path_factory):
    npm, folder = shutil.which("npm") or pytest.skip("no Node.js is installed"), tmp_path_factory.mktemp("axe")
    install = [npm, "install", "--prefer-offline", "--no-audit", "--prefix", folder, AXE]
    subprocess.run(install, check=True, capture_output=True)
    return (folder / "node_modules/axe-core/axe.min.js").read_text("utf-8")


@pytest.fixture
def check_accessibility(page, axe_script):
    """A function that fails if axe finds something serious on the page, in either theme."""
    page.evaluate(axe_script)

    def check():
        for theme in ("light", "dark"):
            page.emulate_media(color_scheme=theme)
            found = page.evaluate("async () => (await axe.run()).violations")
            serious = [one for one in found if one["impact"] in ("serious", "critical")]
            assert [(theme, one["id"], node["html"]) for one in serious for node in one["nodes"]] == []

    return check
