"""A real Chromium, and the moves of someone who uses the web page."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


# Playwright keeps a loop running in this thread, which tests of other modules could not bear.
@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium (Debian: chromium)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def row(page, key):
    return page.locator(f'.row[data-step="{key}"]')


def field(page, path):
    return page.locator(f'.field[data-path="{path}"]')


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def add(page, name, becomes):
    press(page, f"Add {name}")
    expect(page.locator(".inspector h2")).to_have_text(becomes)


def select(page, key):
    row(page, key).click()
    expect(page.locator(".inspector h2")).to_have_text(row(page, key).locator("strong, .side").text_content())


def type_in(page, path, text):
    field(page, path).locator("input, textarea").fill(text)
    page.keyboard.press("Tab")


def choose(page, label):
    page.locator(".choice").filter(has=page.get_by_text(label, exact=True)).click()


def pick(page, path, label):
    field(page, path).locator('.value, [aria-label^="Pick for"]').click()
    choose(page, label)


def name_it(page, name, confirm="Apply"):
    page.locator("dialog.modal input").first.fill(name)
    press(page, confirm)
    expect(page.locator("dialog")).to_have_count(0)
