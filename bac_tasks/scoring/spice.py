"""SPICE, which needs Java and Stanford's parser. BAC never downloads that."""

from collections.abc import Sequence
from importlib.resources import files

from .meteor import has_java


def spice_scores(texts: Sequence[str], references: Sequence[str]) -> list[float] | None:
    """Times 100, or None if the parser is not in pycocoevalcap's folder."""
    if not (texts and files("pycocoevalcap.spice.lib").joinpath("stanford-corenlp-3.6.0.jar").is_file() and has_java()):
        return None
    from pycocoevalcap.spice.spice import Spice

    meant, said = ({at: [text] for at, text in enumerate(side)} for side in (references, texts))
    return [100 * each["All"]["f"] for each in Spice().compute_score(meant, said)[1]]
