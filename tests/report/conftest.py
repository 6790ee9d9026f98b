import shutil

import pytest

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@pytest.fixture
def visit():
    """Opens a file in Chromium with no network. Any error, dialog or request fails the test."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*QUIET.split(), "--disable-sync"]
        )
        page = browser.new_context(offline=True).new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

        def open_file(path):
            allowed = ("data:", path.as_uri())
            page.on("request", lambda sent: sent.url.startswith(allowed) or faults.append(sent.url))
            page.goto(path.as_uri())
            return page

        yield open_file
        browser.close()
    assert faults == []
