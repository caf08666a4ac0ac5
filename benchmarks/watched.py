"""Runs a command's own script, and notes the time inside one function and the process's peak memory.

Usage: watched.py NOTES MODULE:FUNCTION SCRIPT ARGUMENT... The notes appear, empty, when the function starts.
"""

import atexit
import json
import re
import runpy
import sys
import time
from pathlib import Path

import wrapt

sys.path.pop(0)  # this folder's modules would hide others of their names
notes, (module, function), sys.argv = Path(sys.argv[1]), sys.argv[2].split(":"), sys.argv[3:]
spans = []


def timed(wrapped, _, args, kwargs):
    notes.touch()
    started = time.perf_counter()
    try:
        return wrapped(*args, **kwargs)
    finally:
        spans.append(time.perf_counter() - started)


@atexit.register
def write_notes():
    # Unlike the peak that `getrusage` gives, Linux's own leaves out what the parent held.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    notes.write_text(json.dumps([sum(spans), peak / 1024]))


wrapt.register_post_import_hook(lambda loaded: wrapt.wrap_function_wrapper(loaded, function, timed), module)
runpy.run_path(sys.argv[0], run_name="__main__")
