"""Peak memory of the whole `lmms-eval --model bac --tasks bac_qa` command at 75 and 750 shots, with a tiny model."""

import os
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, Popen, run

from tests.support.harness import command

TARGET = 1.3


def measure(arguments, **environment):
    """Seconds and peak MiB."""
    started = time.perf_counter()
    process = Popen(arguments, env=os.environ | environment, stdout=DEVNULL, stderr=DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(arguments)}")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    os.environ.pop("BAC_PROTOCOL", None)
    print("\n| Command | Shots | Seconds | Peak MiB |\n|---|---|---|---|")
    peaks = {}
    with tempfile.TemporaryDirectory() as scratch:
        # In another process: a child's peak counts what its parent held when it forked.
        make = "import sys; from tests.support.tiny_models import save_tiny_model as save; save('smolvlm', sys.argv[1])"
        run([sys.executable, "-c", make, f"{scratch}/model"], check=True, stderr=DEVNULL)
        for shots in (75, 750):
            data, cache = (str(Path(scratch, f"{name}{shots}")) for name in ("data", "cache"))
            model = ["--model", "bac", "--model_args", f"pretrained={scratch}/model,device=cpu"]
            commands = {
                "bac synth": command("bac", "synth", "--out", data, "--shots", shots, "--test-share", 1),
                "lmms-eval": command("lmms-eval", *model, "--tasks", "bac_qa", "--output_path", scratch),
            }
            for name, arguments in commands.items():
                seconds, peaks[name, shots] = measure(arguments, BAC_DATA=data, BAC_CACHE=cache)
                print(f"| {name} | {shots} | {seconds:.1f} | {peaks[name, shots]:.0f} |", flush=True)
    ratio = peaks["lmms-eval", 750] / peaks["lmms-eval", 75]
    print(f"\nEvaluating 750 shots takes {ratio:.2f}x the memory of 75.")
    raise SystemExit(0 if ratio <= TARGET else f"The target is {TARGET}x.")


if __name__ == "__main__":
    main()
