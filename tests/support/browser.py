"""The system's Chromium, headless."""

import shutil
from contextlib import contextmanager


def chromium_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    # Without a GPU, emulating one costs more than the page does.
    flags = ["--disable-gpu", "--disable-software-rasterizer"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium_path(), args=flags) as browser,
    ):
        yield browser
