import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import graphs

CLASSIFY = Path(__file__).parents[1] / "examples" / "classify.py"


@pytest.mark.parametrize("batch", ["N", "2"])
def test_classify_names_each_image_of_a_batch(tmp_path, monkeypatch, capsys, batch):
    text = f"""(float[{batch}, 3, 8, 8] image) => (float[{batch}, 3] logits) {{
        logits = ReduceMean<axes = [2, 3], keepdims = 0>(image)
    }}"""
    monkeypatch.chdir(tmp_path)
    graphs.write(Path("colour.onnx"), text)
    Path("names.txt").write_text("red\r\ngreen\r\nblue\r\n", encoding="utf-8-sig")
    for name, bgr in zip("abc", 255 * np.eye(3, dtype=np.uint8), strict=True):
        cv2.imwrite(f"{name}.png", np.tile(bgr, (30, 50, 1)))
    arguments = ["colour.onnx", "a.png", "b.png", "c.png", "--classes", "names.txt"]
    monkeypatch.setattr(sys, "argv", ["classify.py", *arguments])
    runpy.run_path(str(CLASSIFY), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1] for line in lines] == ["blue", "green", "red"]

    monkeypatch.setattr(sys, "argv", ["classify.py", *arguments, "--std", "nan", "1", "1"])
    with pytest.raises(SystemExit, match="not finite"):
        runpy.run_path(str(CLASSIFY), run_name="__main__")
