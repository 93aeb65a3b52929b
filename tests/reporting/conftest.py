import os
import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    """A narrow window of a browser that can reach no host."""
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND", "window-size=500,800"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as opened:
        yield opened
