"""YAML and JSON that users write, and its validation, with errors that name the key."""

import difflib
import io
import json
import re
import reprlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from policy_trt.errors import InputError, one_line
from policy_trt.file_kinds import refuse_other_kinds
from policy_trt.storage import read_bytes

MAX_YAML_BYTES = 1 << 20
# Pure-Python scanning of nested brackets is quadratic; real files have a handful.
MAX_YAML_BRACKETS = 1000
# So is building a mapping. A fleet's parameter file has a few hundred entries.
MAX_YAML_ENTRIES = 10_000
_PASTED_SPACE = re.compile(rb"(?m)(^ *|:)\xc2\xa0")
_ENTRY_MARKS = re.compile(rb"[:,?]|-[\s\0]")

Model = TypeVar("Model", bound=BaseModel)


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Real = Annotated[float, BeforeValidator(_not_a_truth_value)]
Whole = Annotated[int, BeforeValidator(_not_a_truth_value)]


def setting(
    default: Any, sentence: str, unit: str = "", low: float | None = None, high: float | None = None
) -> Any:
    return Field(default, description=sentence, json_schema_extra={"unit": unit}, ge=low, le=high)


class Document(BaseModel):
    """Immutable, finite, and intolerant of unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Bounded(SafeConstructor):
    """Counts entries with aliases spelt out, as a few lines of aliases can stand for billions."""

    def construct_document(self, node: Any) -> Any:
        ahead = [node]
        for _ in range(10 * MAX_YAML_ENTRIES):
            found = ahead.pop()
            content = found if isinstance(found, tuple) else found.value
            ahead += [] if isinstance(content, str) else content
            if not ahead:
                return super().construct_document(node)
        raise ValueError("its aliases stand for too many entries")


class _ScalarsAsText(_Bounded):
    yaml_constructors = SafeConstructor.yaml_constructors | {
        f"tag:yaml.org,2002:{kind}": SafeConstructor.construct_scalar
        for kind in ("null", "bool", "int", "float", "timestamp")
    }


def read_yaml(path: Path, as_text: bool = False) -> dict[Any, Any]:
    refuse_other_kinds(path, "YAML")
    document = parse_yaml(read_bytes(path, MAX_YAML_BYTES), str(path), as_text)
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no `key: value` lines. Check that it is the right file.")
    return document


def parse_yaml(content: bytes, source: str, as_text: bool = False) -> Any:
    """With `as_text`, every scalar stays as it was typed."""
    if content.count(b"[") + content.count(b"{") > MAX_YAML_BRACKETS:
        raise InputError(f"{source} has over {MAX_YAML_BRACKETS} brackets. Is it the right file?")
    if len(_ENTRY_MARKS.findall(content)) > MAX_YAML_ENTRIES:
        raise InputError(f"{source} has over {MAX_YAML_ENTRIES} entries. Is it the right file?")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _ScalarsAsText if as_text else _Bounded
    try:
        return yaml.load(content)
    except Exception as error:  # A tag that does not fit its value can raise nearly anything.
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = one_line(getattr(error, "problem", None) or error, 200)
        if pasted := _PASTED_SPACE.search(content):
            line = content.count(b"\n", 0, pasted.start()) + 1
            where, problem = f", line {line}", "it has a no-break space, as pasted text often does"
        raise InputError(
            f"{source}{where} is not valid YAML: {problem}. "
            "Correct it, indent with spaces, and save it as UTF-8."
        ) from error


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two lists of trees, the first would otherwise vanish."""
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"one object has `{key[:40]}` twice")
    return dict(pairs)


def parse_json(content: bytes, source: str) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        found = repr(error.doc[error.pos :][:12]) if error.doc[error.pos :] else "its end"
        raise InputError(
            f"{source}, line {error.lineno} is not valid JSON at {found}: {error.msg}. Correct it; "
            "JSON has no comments, and no comma before a closing bracket."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {one_line(error)}. Correct it.") from error


def yaml_bytes(document: dict[str, Any]) -> bytes:
    stream = io.BytesIO()
    YAML().dump(document, stream)
    return stream.getvalue()


def nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def validate(model: type[Model], values: Any, source: str) -> Model:
    """Build `model`, or say in one line which keys of `source` are wrong."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [_describe(model, problem) for problem in error.errors()[:4]]
        more = f"; and {error.error_count() - 4} more" if error.error_count() > 4 else ""
        raise InputError(f"{source}: {'; '.join(problems)}{more}.") from error


def _describe(model: type[BaseModel], problem: Any) -> str:
    key = one_line(".".join(map(str, problem["loc"])), 80) if problem["loc"] else ""
    if problem["type"] == "missing":
        return f"`{key}` is missing (add it)"
    if problem["type"] == "extra_forbidden":
        keys = [field.alias or name for name, field in model.model_fields.items()]
        if len(problem["loc"]) > 1:
            return f"`{key}` is unknown (remove it)"
        return f"`{key}` is unknown (did you mean `{nearest(key, keys)}`?)"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    value = reprlib.repr(problem["input"])
    # A number that is only out of range may have been read as text, but was not typed as such.
    if problem["type"] in ("greater_than_equal", "less_than_equal"):
        value = value.strip("'")
    return f"`{key}` is {value} but {message}" if key else message
