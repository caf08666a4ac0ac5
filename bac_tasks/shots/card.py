"""The dataset card, whose header also tells `datasets.load_dataset` where the splits are."""

import html
import re

import yaml

from .manifest import MANIFEST_FILE, Manifest

_COLUMNS = """\
| Column | Holds |
|---|---|
| `id`, `movie`, `clip`, `index` | which shot this is |
| `start`, `end`, `fps`, `width`, `height` | its time in the clip, in seconds, and its frame size |
| `collection`, `video`, `video_frames` | the clip, as the source names it |
| `subjects` | the named people or objects: `name`, `role`, `kind` |
| `frames` | for each image: `index`, `time` and `boxes` (`subject`, `x1`, `y1`, `x2`, `y2` in pixels, `track`, `score`) |
| `caption`, `questions` | the reference text; a question has `id`, `type`, `text` and `answer` |
| `images` | the frames, with nothing drawn on them |
"""  # noqa: E501


def dataset_card(manifest: Manifest) -> str:
    files = [{"split": name, "path": split.files} for name, split in manifest.splits.items()]
    header = {
        "pretty_name": manifest.name,
        "task_categories": ["video-text-to-text"],
        "tags": ["bac"],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    provenance = manifest.provenance
    lines = [
        f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n",
        f"# {_as_text(manifest.name)}\n",
        f"{_as_text(provenance.description)}\n",
        f"**{'May' if provenance.shareable else 'May not'} be shared.** {_as_text(provenance.terms)}\n",
        "| Split | Movies | Shots | Questions |\n|---|---|---|---|",
        *(f"| {name} | {len(s.movies)} | {s.shots} | {s.questions} |" for name, s in manifest.splits.items()),
        "",
    ]
    if manifest.left_out:
        lines.append(f"Shots of the source left out: {len(manifest.left_out)}. `{MANIFEST_FILE}` says which and why.\n")
    lines += [
        "Score a model on it with `BAC_DATA=<this folder> lmms-eval --tasks bac_qa --model ...`.\n",
        f"## Columns\n\nOne row is one shot, in {manifest.format} version {manifest.version}.\n",
        _COLUMNS,
    ]
    return "\n".join(lines)


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|#]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))
