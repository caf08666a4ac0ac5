import os
from pathlib import Path

import numpy as np
import pytest

from tests.support.harness import evaluate
from tests.support.judging import judging, use_judge, verdict
from tests.support.runs import draw_answers, save_run, simulated_task
from tests.support.server import serving


@pytest.fixture(scope="session")
def trio(tmp_path_factory):
    """The records of three runs on 120 shots. The first two are equally good, and the third is far worse."""
    folder, right = tmp_path_factory.mktemp("trio"), draw_answers(np.random.default_rng(4), [2, 2, -1], 120)
    names = ("Ash-8B", "Ash-2B", "Elm-500M")
    return [save_run(folder, name, simulated_task(column)) for name, column in zip(names, right.T, strict=True)]


@pytest.fixture(scope="session")
def real_runs(drawn, tmp_path_factory):
    """The folders of two runs of every kind of task, as lmms-eval wrote them: a server's, and a baseline's."""
    folders = [tmp_path_factory.mktemp(name) for name in ("served", "blind")]
    tasks = ["bac_qa", "bac_qa_pvb", "bac_qa_probes", "bac_caption", "bac_caption_text"]
    opinion = judging(
        lambda text, caption: verdict(text, len(caption) % 10, ["P2"], ["a <i>kite</i>"] * ("P2" in caption))
    )

    def answer(text):
        return "P2" if "Question:" in text else "P1 waves at P2 <script>alert(1)</script>."

    with pytest.MonkeyPatch.context() as patch, serving(answer) as model, serving(opinion) as judge:
        for name in [name for name in os.environ if name.startswith(("BAC_", "OPENAI_"))]:
            patch.delenv(name)
        patch.setenv("BAC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BAC_DATA", str(drawn))
        use_judge(patch, judge)
        backends = [("openai", model.model_args(key="sk-secret1234567890abc")), ("bac_always_p1", "")]
        for folder, backend in zip(folders, backends, strict=True):
            patch.chdir(folder)
            assert evaluate(*backend, tasks)[1].complete
    return [str(Path(folder)) for folder in folders]
