"""A run in a few lines: the paper's QA table, and whatever a reader must not miss."""

from collections import Counter
from pathlib import Path

from ..scoring import Estimate
from .record import Run, TaskResult

_COLUMNS = {
    "Overall": "qa_overall",
    "Named": "qa_named",
    "UNID": "qa_unid",
    "Mean": "qa_mean",
    "Clip": "qa_clip",
    "Invalid": "qa_invalid",
}


def row_name(task: str, result: TaskResult) -> str:
    """The task with its dataset, so that a score on the demo set, or on a part, cannot pass for the benchmark's."""
    dataset = result.dataset
    # A name is the user's text, and this goes into a Markdown table.
    notes = [f"{' '.join(dataset.name.replace('|', '/').split())} {dataset.digest[:8]}"]
    if dataset.provenance.source == "synthetic":
        notes.append("synthetic")
    if result.changed:
        notes.append(f"own {'+'.join(result.changed)}")
    if dataset.left_out:
        notes.append(f"{dataset.left_out} shots left out")
    if result.is_subset:
        notes.append(f"only {len(result.results)} of {result.planned} asked")
    if result.failed:
        notes.append(f"INCOMPLETE: {result.failed} of {len(result.results)} failed")
    return f"{task} ({', '.join(notes)})"


def summarize(run: Run, path: Path) -> str:
    rows = [["Task (dataset)", "Questions", *_COLUMNS]]
    for task, result in sorted(run.tasks.items()):
        cells = [_cell(result.metrics.get(metric)) for metric in _COLUMNS.values()]
        rows.append([row_name(task, result), str(len(result.results) - result.failed), *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |" for row in rows]
    lines.append("Percentages, ± one standard error clustered by shot.")
    if clipped := sum(result.clipped for task in run.tasks.values() for result in task.results):
        lines.append(f"Replies stopped at the token limit (answer_tokens or max_new_tokens in BAC_PROTOCOL): {clipped}")
    if run.model.ignores:
        lines.append(f"This backend does not pass on: {', '.join(run.model.ignores)}")
    if run.reused_replies:
        lines.append(f"Replies kept from an earlier run, and not asked again: {run.reused_replies}")
    lines.append(f"Run record: {path}")
    if not run.complete:
        causes = Counter(result.failure for task in run.tasks.values() for result in task.results if result.failure)
        lines.append(f"\nThe run is INCOMPLETE: {run.error}. A rerun asks only for those.")
        lines += [f"  {count} x {cause}" for cause, count in causes.most_common(5)]
    return "\n".join(lines)


def _cell(estimate: Estimate | None) -> str:
    if estimate is None or estimate.value is None:
        return "-"
    return f"{estimate.value:.2f}" + ("" if estimate.stderr is None else f" ± {estimate.stderr:.2f}")
