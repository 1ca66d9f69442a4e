"""The kernel's files call each other in no circle. lint-imports holds the same for Python."""

import re
from graphlib import TopologicalSorter
from pathlib import Path


def test_no_file_calls_one_that_calls_it_back():
    folder = Path(__file__).parents[2] / "policy_trt" / "kernel"
    texts = {path.name: path.read_text() for path in folder.glob("*.c")}
    exported = r"^(?!static|typedef|enum|#|/)\w[\w *]*?\b(\w+)\([^;{]*\{$"
    homes = {
        name: file for file, text in texts.items() for name in re.findall(exported, text, re.M)
    }
    calls = {
        file: {homes[name] for name in re.findall(r"(?<![.>\w])(\w+)\(", text) if name in homes}
        - {file}
        for file, text in texts.items()
    }
    assert {"view.c", "selection.c"} <= calls["frame.c"]
    assert len(list(TopologicalSorter(calls).static_order())) == len(texts)
