"""Telling a file's kind by its first bytes, so that a wrong file is called what it is."""

import re
from enum import Enum
from pathlib import Path

from policy_trt.errors import InputError


class Kind(Enum):
    """Each kind's name in a sentence, and how its files begin."""

    LFS_POINTER = "a Git LFS pointer", rb"version https://git-lfs"
    WEB_PAGE = "a web page", rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html))"
    ENGINE = "a TensorRT engine", rb"[fp]trt[\0-\x08]"
    CHECKPOINT = (
        "a PyTorch file",
        rb"PK\x03\x04.{26}[^\0]*?/data\.pkl|\x80[\x02-\x05].{0,9}\x8a\x0a\x6c\xfc",
    )
    ARRAYS = "a file of NumPy arrays", rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*?\.npy"
    ZIP = "a zip archive", rb"PK\x03\x04"
    GZIP = "a gzip archive", rb"\x1f\x8b\x08"
    ZSTD = "a zstd archive", rb"\x28\xb5\x2f\xfd"
    SAFETENSORS = "a safetensors file", rb'.{4}\0{4}\{"'
    TFLITE = "a TFLite model", rb".{4}TFL3"
    ONNX = "an ONNX model", rb"\x08[\x03-\x1f][\x12\x3a]"
    MCAP = "an MCAP recording", rb"\x89MCAP"
    SQLITE = "a SQLite database", rb"SQLite format 3"
    ROS1_BAG = "a ROS 1 bag", rb"#ROSBAG V2\.0\n"
    PX4_LOG = "a PX4 log", rb"ULog\x01"
    PICTURE = "a picture", rb"\x89PNG|\xff\xd8\xff"


_REMEDIES = {
    Kind.LFS_POINTER: "Run `git lfs pull`.",
    Kind.WEB_PAGE: "Download the file itself, from its raw link.",
    Kind.ZIP: "Unpack it first.",
    Kind.GZIP: "Unpack it first.",
    Kind.ZSTD: "Unpack it first.",
}


def kind_of(path: Path) -> Kind | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        start = stream.read(512)
    return next((kind for kind in Kind if re.match(kind.value[1], start, re.DOTALL)), None)


def refuse_other_kinds(path: Path, wanted: str, *accepted: Kind) -> None:
    """A file of no known kind is left to its reader. `wanted` is a noun with its article."""
    kind = kind_of(path)
    if kind and kind not in accepted:
        remedy = _REMEDIES.get(kind, "Check the path.")
        raise InputError(f"{path} is {kind.value[0]}, not {wanted}. {remedy}")
