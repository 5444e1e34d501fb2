import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import running_server

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
NO_BROWSER = (
    "No browser: put Chromium on PATH, or run `python -m playwright install chromium` "
    "in the project's environment."
)

# Generous, since a test may share a slow machine with many others.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program and not Path(playwright.chromium.executable_path).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
        chromium = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def base_url():
    with running_server() as server:
        yield server.url


@pytest.fixture
def page(browser, base_url):
    """The home page. A console error, or a request to another host, fails the test."""
    context = browser.new_context(base_url=base_url, viewport={"width": 1280, "height": 720})
    faults = []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def note(message):
        # Chromium also logs the server's refusals, which the page shows as messages.
        if message.type == "error" and "status of 422" not in message.text:
            faults.append(message.text)

    context.route(lambda url: not url.startswith(f"{base_url}/"), refuse)
    context.on("console", note)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    home = context.new_page()
    home.goto("/")
    # The examples arrive only after the page's modules have run.
    expect(home.locator(".example").first).to_be_visible()
    yield home
    context.close()
    assert faults == []
