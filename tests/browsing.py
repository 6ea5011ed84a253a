"""What a user does on the page, in Chromium. The fixtures are in teamwright/conftest.py."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
IN_CHROMIUM = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no Chromium is installed")]
expect.set_options(timeout=60_000)


@contextmanager
def opened(browser, link, **options):
    """Fails on an error in the page's scripts, and on whatever its security policy had to stop."""
    faults = []
    with browser.new_context(**{"locale": "en"} | options) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda told: "Content Security Policy" in told.text and faults.append(told.text))
        page.goto(link)
        yield page
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def send(page, task, graph="team"):
    page.select_option("#graph", graph)
    expect(page.locator("#send")).to_be_enabled()
    page.fill("#task", task)
    page.press("#task", "Enter")


def drop(page, name, text):
    make = "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d; }"
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, text])})


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()
