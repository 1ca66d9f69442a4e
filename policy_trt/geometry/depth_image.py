"""Depth images from message bytes and from files.

A decoded image is uint16 millimetres or float32 metres, measured along the optical axis.
"""

import io
import struct
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require
from policy_trt.kernel import kernel
from policy_trt.storage import read_bytes

MAX_SIDE = 4096
MAX_PIXELS = 2560 * 1600
MIN_SIDE = 8
MAX_FILE_BYTES = 64 << 20

# What to say of an image that is in another unit than its type stands for, by its item's size.
WRONG_UNIT = {
    4: "the depth image is float, but seems to be in millimetres; set depth_scale to 0.001",
    2: "the depth image is 16-bit, but seems not to be in millimetres; set depth_scale",
}

_PIXEL_TYPES: tuple[np.dtype, ...] = (np.dtype(np.uint16), np.dtype(np.float32))
_ENCODINGS = {"16UC1": _PIXEL_TYPES[0], "mono16": _PIXEL_TYPES[0], "32FC1": _PIXEL_TYPES[1]}
# A format number, then the two constants of inverse depth.
_COMPRESSED_HEADER = struct.Struct("<iff")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def check_size(height: int, width: int) -> None:
    sides_fit = min(height, width) >= MIN_SIDE and max(height, width) <= MAX_SIDE
    if not sides_fit or height * width > MAX_PIXELS:
        raise InputError(
            f"A depth image of {width}x{height} is outside the limits ({MIN_SIDE} to {MAX_SIDE} "
            f"pixels a side, {MAX_PIXELS / 1e6:.1f} million in all). Choose another resolution."
        )


def check_image(pixels: np.ndarray) -> None:
    if pixels.ndim != 2 or pixels.dtype not in _PIXEL_TYPES:
        raise InputError(
            f"The depth image is {pixels.dtype}{list(pixels.shape)}. "
            "Give one channel of uint16 millimetres or float32 metres."
        )
    check_size(*pixels.shape)


def decode_image(
    encoding: str, height: int, width: int, step: int, big_endian: bool, data: Any
) -> np.ndarray:
    """The pixels of a sensor_msgs/Image, without a copy where the byte order allows."""
    if encoding not in _ENCODINGS:
        raise InputError(
            f"The depth encoding is {encoding[:40]!r}. Publish one of {', '.join(_ENCODINGS)}."
        )
    check_size(height, width)
    kind = _ENCODINGS[encoding]
    if step < width * kind.itemsize or len(data) != step * height:
        raise InputError(
            f"A {width}x{height} {encoding} image with a step of {step} came with {len(data)} "
            "bytes. Check the camera driver."
        )
    pixels: np.ndarray = np.ndarray((height, width), kind, data, strides=(step, kind.itemsize))
    if big_endian:
        return pixels.byteswap()
    return pixels if pixels.flags.aligned else pixels.copy()


def decode_png(content: bytes, source: str) -> np.ndarray:
    cv2 = require("cv2", "Reading a PNG")
    if not content.startswith(_PNG_SIGNATURE):
        raise InputError(f"{source} is not a PNG. Save it as one.")
    # From the header, so that an absurd image is refused before it is inflated.
    check_size(int.from_bytes(content[20:24], "big"), int.from_bytes(content[16:20], "big"))
    pixels: np.ndarray = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError(f"{source} is a truncated or damaged PNG. Save or copy it again.")
    return pixels


def is_compressed_depth(format_: str, content: Any) -> bool:
    """A PNG's header gives its bits and its kind of colour, which for depth are 16 and grey."""
    start = bytes(content[:26])
    return "compressedDepth" in format_ or (start[:8], start[24:]) == (_PNG_SIGNATURE, b"\x10\0")


def decode_compressed(format_: str, content: bytes) -> np.ndarray:
    """The pixels of image_transport's compressedDepth, or of a plain 16-bit PNG."""
    encoding, _, transport = (part.strip() for part in format_.partition(";"))
    if content.startswith(_PNG_SIGNATURE) and encoding != "32FC1":
        png = content
    elif encoding in _ENCODINGS and transport in ("compressedDepth", "compressedDepth png"):
        png = content[_COMPRESSED_HEADER.size :]
    else:
        raise InputError(
            f"The compressed depth format is {format_[:60]!r}. Publish compressedDepth as PNG."
        )
    pixels = decode_png(png, "The compressed depth image")
    if pixels.dtype != np.uint16 or pixels.ndim != 2:
        raise InputError("The compressed depth image is not 16-bit grey. Check the camera driver.")
    if encoding != "32FC1":
        return pixels
    _, scale, offset = _COMPRESSED_HEADER.unpack_from(content)
    with np.errstate(all="ignore"):
        metres = np.float32(scale) / (pixels.astype(np.float32) - np.float32(offset))
    return np.where(pixels == 0, np.float32(np.nan), metres)


def depth_files_in(folder: Path) -> list[Path]:
    """In the order of their names. Hidden files, such as macOS leaves, are not images."""
    return sorted(f for f in folder.glob("[!.]*") if f.suffix.lower() in (".png", ".npy"))


def read_depth_file(path: Path) -> np.ndarray:
    """A 16-bit PNG, or a .npy file of integer millimetres or floating-point metres."""
    content = read_bytes(path, MAX_FILE_BYTES)
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        try:
            pixels = np.squeeze(np.load(io.BytesIO(content), allow_pickle=False))
        except (ValueError, MemoryError, EOFError) as error:
            raise InputError(
                f"{path} cannot be read ({one_line(error)}). Save a plain array with numpy.save."
            ) from error
    else:
        pixels = decode_png(content, str(path))
    if pixels.ndim != 2 or pixels.dtype.itemsize == 1 or pixels.dtype.kind not in "iuf":
        raise InputError(
            f"{path} holds {pixels.dtype}{list(pixels.shape)}, which is not depth. "
            "Give one channel of 16-bit millimetres or floating-point metres."
        )
    check_size(*pixels.shape)
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32)
    return np.clip(pixels.astype(np.int64), 0, np.iinfo(np.uint16).max).astype(np.uint16)


def read_mask_file(path: Path) -> np.ndarray:
    """True where the PNG is light: the parts of the view that show the vehicle itself."""
    pixels = decode_png(read_bytes(path, MAX_FILE_BYTES), str(path))
    grey = pixels[..., :3].mean(axis=2) if pixels.ndim == 3 else pixels
    mask: np.ndarray = grey > grey.max() / 2
    if mask.mean() > 0.5:
        raise InputError(f"{path} hides most of the view. Paint the vehicle white, the rest black.")
    return mask


def rescaled(pixels: np.ndarray, metres_per_unit: float) -> np.ndarray:
    """In the unit that the type of a decoded image stands for. 0 means that they already are."""
    return np.multiply(pixels, metres_per_unit, dtype=np.float32) if metres_per_unit else pixels


def wrong_unit(pixels: np.ndarray) -> str:
    """What shows that an image is in another unit than its type stands for, if anything does."""
    return (
        WRONG_UNIT[pixels.itemsize] if kernel.has_wrong_unit(np.require(pixels, None, "A")) else ""
    )


def to_metres(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint16:
        return pixels.astype(np.float32) / np.float32(1000)
    return pixels
