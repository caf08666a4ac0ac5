"""How long `bac review` takes to open a large dataset and to show the next shot, in Chromium."""

import argparse
import os
import tempfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from bac_preprocessing.reviewing.desk import Desk
from bac_preprocessing.reviewing.log import Edit, Verdict
from bac_preprocessing.reviewing.shot_view import Judge, shot_change
from bac_tasks.shots import DatasetWriter, Labelling
from bac_tasks.shots.jpeg import encode_frame
from bac_tasks.synth.dataset import draw_shot
from tests.support.browser import chromium
from tests.support.reviewing import launched
from tests.support.shots import PROVENANCE

SHOTS_A_SHARD = 256
# From the key until the new shot's frames are all decoded and the next paint is due.
TIMED_KEY = """async (key) => {
  const before = document.querySelector("h1"), started = performance.now();
  const number = before.firstChild.textContent;
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while (document.querySelector("h1").firstChild.textContent === number) await new Promise((go) => setTimeout(go, 1));
  await Promise.all([...document.querySelectorAll("figure img")].map((image) => image.decode()));
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def write_large(folder, count, size):
    """Drawn shots under new ids, with doubts that scatter the order of review over the files."""
    drawn, random = [draw_shot(0, "test", 0, number) for number in range(16)], np.random.default_rng(0)
    if size:
        drawn = [resized(shot, images, size) for shot, images in drawn]

    def rows(start):
        for number in range(start, min(count, start + SHOTS_A_SHARD)):
            shot, images = drawn[number % len(drawn)]
            labelling = Labelling(model="writer", coherence=round(random.uniform(7, 10), 2), challenge=9)
            yield shot.model_copy(update={"id": f"{shot.id}-{number}", "labelling": labelling}), images

    with DatasetWriter(folder) as writer:
        for start in range(0, count, SHOTS_A_SHARD):
            writer.add("test", start, rows(start))
        writer.finish("large", PROVENANCE)


def resized(shot, images, size):
    frames = [encode_frame(Image.open(BytesIO(image)).resize(size)) for image in images]
    return shot.model_copy(update={"width": size[0], "height": size[1]}), frames


def review_nearly_all(folder):
    desk = Desk(folder, "ana")
    desk.ledger.log.append("ana", desk.index.rows[0].id, shot_change(desk, 0, Judge(do="accept")))
    with desk.ledger.log.path.open("a") as log:
        for row in desk.index.rows[1:-100]:
            verdict = Verdict(base="0" * 16, shard=row.shard, seen="0" * 16, accepted=True)
            print(Edit(when="2027-01-01T00:00:00Z", who="ana", item=row.id, change=verdict).model_dump_json(), file=log)


def measure(browser, folder, state):
    page, started = browser.new_page(viewport={"width": 1440, "height": 900}), time.perf_counter()
    with launched(folder, "--reviewer", "ana") as url:
        page.goto(url)
        page.locator("figure img").last.wait_for()
        page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
        print(f"{state}: from the command to the first shot's frames, {time.perf_counter() - started:.2f} s")
        for name, key, pause in (("next", "j", 1000), ("accept and next", "a", 1000), ("next, with no pause", "j", 0)):
            times = [page.wait_for_timeout(pause) or page.evaluate(TIMED_KEY, key) for _ in range(20)]
            print(f"  {name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")
    page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=int, default=32_000)
    parser.add_argument("--size", type=int, nargs=2, help="of the frames")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch, "large")
        write_large(folder, options.shots, options.size)
        os.sync()
        print(f"{options.shots} shots, {sum(file.stat().st_size for file in folder.glob('data/*')) / 1e9:.1f} GB")
        measure(browser, folder, "Not yet reviewed")
        Path(scratch, "large.review", "edits.jsonl").unlink()
        review_nearly_all(folder)
        measure(browser, folder, "Nearly all reviewed")


if __name__ == "__main__":
    main()
