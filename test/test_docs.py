import re
import runpy
from pathlib import Path

import pytest
from support import graphs

import policy_trt
from policy_trt.documents import validate
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.parameter_files import read_parameter_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(
            r"^#+ (.*)", target.read_text("utf-8") if anchor else "", re.MULTILINE
        )
        anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert anchor in ("", *anchors), f"{name}#{anchor}"


def test_every_page_that_the_code_names_is_there():
    folders = ("policy_trt", "scripts", "launch", "config", "deploy", "examples")
    files = [p for f in folders for p in (ROOT / f).rglob("*") if p.suffix in (".py", ".yaml")]
    named = {name for p in files for name in re.findall(r"docs/[\w-]+\.md", p.read_text("utf-8"))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_parameter_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "make_parameter_reference.py"))
    assert script["page"]() == text("parameters.md")
    assert script["launch_list"]() == script["LAUNCH_LIST"].read_text(encoding="utf-8")


def test_every_state_and_public_name_is_described():
    assert all(f"`{state.value}`" in text("safety.md") for state in policy_trt.State)
    assert all(f"`{name}" in text("python.md") for name in policy_trt.__all__)


def test_the_python_example_flies(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", text("python.md"), re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out.startswith("flying")


def test_the_runner_example_prints_what_it_says(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", text("models.md"), re.DOTALL)
    monkeypatch.chdir(graphs.classifier(tmp_path / "model.onnx").parent)
    exec(example, names := {})
    assert f"# {capsys.readouterr().out}" in example
    assert names["logits"].shape == (2, 10)


def test_the_default_parameter_file_holds_the_defaults():
    values = read_parameter_file(ROOT / "config" / "default.yaml")
    assert validate(NodeSettings, values, "").model_dump() == NodeSettings().model_dump()
