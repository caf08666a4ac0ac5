"""Starts the review app as users do."""

import subprocess
from contextlib import contextmanager

from tests.support.harness import command


@contextmanager
def launched(dataset, *arguments):
    """Gives its address. It ends with a kill, which gives it no chance to save anything."""
    with subprocess.Popen(command("bac", "review", dataset, *arguments), stdout=subprocess.PIPE, text=True) as app:
        try:
            yield app.stdout.readline().split()[1]
        finally:
            app.kill()


def press(page, *keys):
    """A key's name is pressed, and anything in a list is typed. Each has had its effect when this returns."""
    for key in keys:
        page.keyboard.type(key[0]) if isinstance(key, list) else page.keyboard.press(key)
        settled(page)


def settled(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    return page
