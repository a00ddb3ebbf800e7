"""A real browser, which calls nobody."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def browser_page(*flags):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*FLAGS, *flags]).new_page()
