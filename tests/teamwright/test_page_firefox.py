"""The page's main path in the system's Firefox. Playwright drives only its own build, so this uses Marionette."""

import shutil

import pytest
from test_page import HOTELS, PAPERS, verifier
from test_page_sources import policy_pdf

from helpers import free_port, write
from scripted import Endpoint, LoopbackServer, QuietHandler, plan, use
from serving import serving

driver = pytest.importorskip("marionette_driver", reason="Marionette is installed on Linux only")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="no Firefox is installed")]

# Marionette's new profile already has updates, Safe Browsing's too, and health reports off.
QUIET = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "telemetry.fog.test.localhost_port": -1,
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}


@pytest.fixture
def server(tmp_path_factory):
    """A new one, since the test begins as a new user does, with no threads."""
    with Endpoint() as endpoint, serving(tmp_path_factory.mktemp("served"), endpoint) as served:
        yield served


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    """Whatever Firefox still asks of other hosts ends at a proxy that serves nothing."""
    monkeypatch.setenv("MOZ_REMOTE_SETTINGS_DEVTOOLS", "1")  # or a release ignores services.settings.server
    with LoopbackServer(QuietHandler) as proxy:
        prefs = QUIET | {"intl.accept_languages": "en", "network.proxy.type": 1}
        for scheme in ("http", "ssl"):
            prefs |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": proxy.server_port}
        browser = driver.marionette.Marionette(
            bin=FIREFOX, port=free_port(), headless=True, prefs=prefs, workspace=str(tmp_path)
        )
        try:
            browser.start_session()
            browser.set_window_rect(width=1280, height=800)
            yield browser
        finally:
            browser.cleanup()


def until(firefox, condition, message):
    redrawn = (driver.errors.NoSuchElementException, driver.errors.StaleElementException)
    return driver.Wait(firefox, timeout=60, ignored_exceptions=redrawn).until(lambda _: condition(), message=message)


def shown(firefox, selector, text="", then=lambda _: None):
    """Waits for a visible, enabled element with this text, and acts on it."""

    def attempt():
        for element in firefox.find_elements(driver.By.CSS_SELECTOR, selector):
            if element.is_displayed() and element.is_enabled() and text in element.text:
                then(element)
                return element
        return None

    return until(firefox, attempt, f"{selector} does not show {text!r}")


def click(firefox, selector, text=""):
    shown(firefox, selector, text, lambda element: element.click())


def test_sign_in_ask_about_a_file_open_the_source_and_approve_a_call(firefox, server, tmp_path):
    script = server.script(supervisor=plan(a="research"), research=f"{HOTELS} {PAPERS}", verifier=verifier)
    firefox.navigate(server.origin)
    shown(firefox, "#token").send_keys(server.link, driver.keys.Keys.ENTER)
    shown(firefox, "#threads", "No threads yet.")

    # The system's file dialog cannot be driven, so the field is put where Marionette can fill it.
    firefox.execute_script(
        "HTMLInputElement.prototype.click = function () { document.body.append(this); }", sandbox=None
    )
    click(firefox, "#attach")
    (policy := tmp_path / "policy.pdf").write_bytes(policy_pdf())
    firefox.find_element(driver.By.CSS_SELECTOR, "input[type=file]").send_keys(str(policy))
    shown(firefox, "[aria-label='Remove policy.pdf']")
    shown(firefox, "#task").send_keys("Are hotels repaid?", driver.keys.Keys.ENTER)
    shown(firefox, ".result .verdicts", "1 of 2 confirmed")
    shown(firefox, ".result [data-verdict]", "? not confirmed")

    click(firefox, ".result [data-citation]")
    shown(firefox, "#sheet .above", "✓ confirmed")
    shown(firefox, "#sheet .toolbar", "Page 2 of 2")
    paper = shown(firefox, "#sheet .paper img")
    until(firefox, lambda: paper.get_property("naturalWidth"), "the page's picture does not load")
    mark = shown(firefox, "#sheet .paper mark")
    assert (mark.rect["y"] - paper.rect["y"]) / paper.rect["height"] == pytest.approx(690 / 842, abs=0.01)
    click(firefox, "#close")

    # Only the command line gives a thread a workspace.
    notes = write("app/notes.txt", "old\n")
    script.set(assistant=[use("write_file", path="notes.txt", content="new\n"), "Written."])
    assert server.cli("ask", "Edit the notes.", "--workspace", notes.parent).returncode == 4
    firefox.refresh()
    click(firefox, "#threads a", "Edit the notes.")
    shown(firefox, ".ask del", "-old")
    assert notes.read_text() == "old\n"
    click(firefox, ".ask button", "Approve")
    shown(firefox, ".result", "Written.")
    assert notes.read_text() == "new\n"
