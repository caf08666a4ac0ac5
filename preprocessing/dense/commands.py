"""`bac dense import`, `caption`, `tune` and `score`."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bac_tasks.cli.options import (
    Commands,
    add_command,
    add_dataset_output,
    add_protocol_option,
    command_group,
    report_dataset,
)
from bac_tasks.errors import BacError

if TYPE_CHECKING:
    from bac_tasks.models.interface import Model

    from .candidates import Panel

_VIDEOS = "a video, a SoccerNet game's folder, or a folder of either"
_LABELS = "SoccerNet's labels or subtitles: a file or a folder, or a zip of games"
_TEXT_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")


def add_dense(commands: Commands) -> None:
    for add in (_add_import, _add_caption, _add_tune, _add_score):
        add(command_group(commands, "dense"))


def _add_import(commands: Commands) -> None:
    parser = add_command(commands, "import", "turn SoccerNet games, or videos with subtitles of events, into windows")
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help=f"{_VIDEOS}, with labels or subtitles beside it")
    add_dataset_output(parser)
    add("--test", nargs="+", type=Path, default=[], metavar="VIDEO", help="the test split's, in place of a share")
    add("--test-share", type=float, default=0.25, metavar="SHARE", help="default: %(default)s")
    add("--reach", type=int, default=16, metavar="SECONDS", help="either side of an event (default: %(default)s)")
    add("--background", type=float, default=1, metavar="N", help="windows for each event (default: %(default)s)")
    add("--stride", type=int, default=8, metavar="SECONDS", help="of the sliding windows (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S", help="picks the test videos and background (default: %(default)s)")
    add("--workers", type=int, metavar="N", help="videos decoded at once (default: one a core)")
    parser.set_defaults(run=_import)


def _import(options: argparse.Namespace) -> None:
    from .importing import WindowSettings, import_windows

    settings = WindowSettings(*(getattr(options, name) for name in WindowSettings._fields))
    given = {name: getattr(options, name) for name in ("test", "test_share", "name", "overwrite", "workers")}
    say = partial(print, file=sys.stderr)
    report_dataset(options.out, import_windows(options.videos, options.out, settings=settings, say=say, **given))


def _add_caption(commands: Commands) -> None:
    parser = add_command(commands, "caption", "write timed captions for long video")
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help=_VIDEOS)
    add("--model", nargs="+", required=True, metavar="ID", help="captioners or VLMs; several make an ensemble")
    add("--out", type=Path, required=True, metavar="PATH", help="a .json, .srt or .vtt file, or a folder")
    add("--format", choices=("json", "srt", "vtt"), help="in a folder (default: JSON for games, else SRT)")
    add("--url", help="the server of the models that are no folders (default: $BAC_URL, with $BAC_API_KEY)")
    add("--adapter", metavar="ID", help="a LoRA adapter for the VLM")
    add("--scorer", nargs="*", metavar="ID", help="captioners that drop background (default: those among the models)")
    add("--merger", metavar="ID", help="a model that merges each moment's captions, here or at --url")
    add("--windows", type=int, nargs="+", metavar="SECONDS", help="default: 16 24 32, if the captioners take 32")
    add("--stride", type=int, default=4, metavar="SECONDS", help="default: %(default)s")
    add("--settings", type=Path, metavar="FILE", help="thresholds and weights, from `bac dense tune`")
    add("--cast", type=Path, metavar="DIR", help="as for `bac build`; a VLM's captions then name these people")
    add("--face-model", type=Path, metavar="DIR", help="InsightFace weights (default: $BAC_FACE_MODEL, else buffalo_l)")
    add("--device", help="cpu, cuda, cuda:N or mps (default: the best that there is)")
    add_protocol_option(parser)
    add("--overwrite", action="store_true", help="replace the captions that are there")
    parser.set_defaults(run=_caption)


def _caption(options: argparse.Namespace) -> None:
    from bac_tasks.dense.selection import Selection
    from bac_tasks.storage import read_versioned

    from .captioning import caption_videos, output_files
    from .timelines import find_videos

    videos = find_videos(options.videos)
    files = output_files(videos, options.out, options.format)
    selection = options.settings and read_versioned(options.settings, Selection)
    panel, merger = _panel(options)
    analyse = None
    if options.cast:
        from ..describing.footage import AnalysedVideo

        analyse = partial(
            AnalysedVideo, cast=options.cast, face_weights=options.face_model, say=partial(print, file=sys.stderr)
        )
    for name, halves in caption_videos(
        videos, files, panel, selection, merger=merger, analyse=analyse, overwrite=options.overwrite
    ).items():
        print(f"Wrote {sum(map(len, halves.values()))} captions to {files[name]}")


def _panel(options: argparse.Namespace) -> "tuple[Panel, Model | None]":
    from bac_tasks.grounding import load_protocol
    from bac_tasks.models.choice import ModelChoice
    from bac_tasks.models.feature_cache import DEFAULT_GB

    from .candidates import Panel, is_captioner

    if not all(1 <= size <= 512 for size in options.windows or ()) or options.stride < 1:
        raise BacError("a window lasts from 1 to 512 seconds, and the stride is 1 or more")
    protocol, opened, names = load_protocol(options.protocol), {}, {}
    for name in dict.fromkeys([*options.model, *(options.scorer or ()), *filter(None, [options.merger])]):
        is_here = name in (options.scorer or ()) or Path(name, "config.json").is_file()
        choice = ModelChoice.from_environment(name, "" if is_here else options.url, "BAC")
        adapter = options.adapter if name in options.model and not Path(name, "bac_captioner.json").exists() else None
        choice = replace(choice, adapter=adapter, device=options.device, cache_gb=DEFAULT_GB)
        choice.check()
        opened[name], names[name] = choice.open(None, protocol.caption_decoding), choice.public_name
    models = {names[name]: opened[name] for name in options.model}
    scorers = (
        [opened[name] for name in options.scorer]
        if options.scorer is not None
        else [*filter(is_captioner, models.values())]
    )
    if len(models) < len(set(options.model)):
        raise BacError("--model: two of these have the same name, by which their weights go. Rename a folder.")
    if not all(map(is_captioner, scorers)) or (options.merger and is_captioner(opened[options.merger])):
        raise BacError("a scorer must be a captioner that `bac dense train` wrote, and the merger must not")
    if (options.cast or options.adapter) and all(map(is_captioner, models.values())):
        raise BacError("--cast and --adapter are for a VLM. The compact captioner reads no labels.")
    longest = min((getattr(model, "config").frames for model in opened.values() if is_captioner(model)), default=None)  # noqa: B009
    sizes = options.windows or [max(1, (longest or 32) * quarters // 4) for quarters in (2, 3, 4)]
    if longest and max(sizes) > longest:
        raise BacError(f"--windows: the captioner was trained on windows of at most {longest} s")
    return Panel(models, scorers, sorted(set(sizes)), options.stride, protocol), opened.get(options.merger)


def _add_tune(commands: Commands) -> None:
    parser = add_command(commands, "tune", "search thresholds and weights on validation videos' stored candidates")
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS", help=_LABELS)
    add("candidates", type=Path, metavar="CANDIDATES", help="the folder, or .candidates.json, of `bac dense caption`")
    add("--out", type=Path, required=True, metavar="FILE", help="the settings to write, as JSON")
    metrics = ("SODA_ROUGE_L_f1", "SODA_METEOR_f1", "CIDEr", "METEOR", "ROUGE_L", "Bleu_4")
    add("--metric", choices=metrics, default=metrics[0], help="to raise (default: %(default)s)")
    add("--least-recall", type=float, metavar="SHARE", help="default: 0 for SODA, else nine tenths of the best")
    add("--overwrite", action="store_true", help="replace the settings that are there")
    parser.set_defaults(run=_tune)


def _tune(options: argparse.Namespace) -> None:
    from bac_tasks.storage import atomic_write

    from .tuning import tune

    if options.out.exists() and not options.overwrite:
        raise BacError(f"{options.out}: exists. Pass --overwrite to replace it.")
    tuned = tune(options.labels, options.candidates, options.metric, options.least_recall)
    with atomic_write(options.out) as file:
        file.write(tuned.settings.model_dump_json(indent=1).encode())
    print(_table({"default": tuned.before, "tuned": tuned.after}, [options.metric, "Recall", "Precision"]))
    print(f"\nOn {tuned.halves} videos or halves with labels.", end=" ")
    print(f"Wrote the best of {tuned.tried} settings to {options.out}. Measure them on other videos than these.")


def _add_score(commands: Commands) -> None:
    parser = add_command(commands, "score", "score timed captions by the rules of SoccerNet's evaluator")
    parser.add_argument("labels", type=Path, metavar="LABELS", help=_LABELS)
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="likewise")
    parser.add_argument("--json", action="store_true", help="print all scores, under the official names, from 0 to 1")
    parser.set_defaults(run=_score)


def _score(options: argparse.Namespace) -> None:
    from .scores import score_files

    found = score_files(options.labels, options.predictions)
    for names, lack in ((found.without_predictions, "predictions"), (found.without_labels, "labels")):
        if names:
            print(f"Left out, as they have no {lack}: {len(names)}, such as {names[0]}", file=sys.stderr)
    if "METEOR" not in found.scores:
        print("METEOR is left out. It needs Java.", file=sys.stderr)
    if options.json:
        print(json.dumps({**found.scores, **{name: getattr(found, name) for name in found._fields[1:]}}, indent=1))
        return
    texts = [name for name in _TEXT_METRICS if name in found.scores]
    total = len(found.scored) + len(found.without_predictions)
    print(
        _table({f"{len(found.scored)} of {total} games or videos": found.scores}, ["Recall", "Precision", *texts]),
        end="\n\n",
    )
    parts = ("precision", "recall", "f1")
    print(
        _table(
            {f"SODA {part}": {name: found.scores[f"SODA_{name}_{part}"] for name in texts} for part in parts},
            texts[:-1],
        )
    )


def _table(rows: Mapping[str, Mapping[str, float]], names: Sequence[str]) -> str:
    from bac_tasks.runs.summary import table

    return table(
        ["Times 100", *names], [[title, *(f"{100 * row[n]:.2f}" for n in names)] for title, row in rows.items()]
    )
