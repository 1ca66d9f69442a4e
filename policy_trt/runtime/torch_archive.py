"""Reading a file written by `torch.save` without torch, and without running its code.

A pickle can call anything it can name. This reader imports nothing: tensors become NumPy arrays,
and every other name becomes a stand-in that only holds what it is given.
"""

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.file_kinds import Kind, kind_of, refuse_other_kinds
from policy_trt.storage import require_file

# A checkpoint with an optimiser's state is three times the size of the largest ONNX file.
MAX_ARCHIVE_BYTES = 8 << 30

_BFLOAT16 = "<u2"
_STORAGE_DTYPES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "DoubleStorage": "<f8",
    "BFloat16Storage": _BFLOAT16,
    "ComplexFloatStorage": "<c8",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}
# The first of the pickles in a file that is not a zip archive, as PyTorch wrote before 1.6.
_STREAM_MAGIC = 0x1950A86A20F9469CFC6C


class Inert:
    """Stands in for an object of a class that is never imported; keeps what it was given."""

    module = name = ""
    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "Inert":
        instance = super().__new__(cls)
        instance.arguments, instance.entries = arguments, {}
        return instance

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, value: Any) -> None:
        self.entries[len(self.entries)] = value

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    return (bits.astype("<u4") << 16).view("<f4")


def read_archive(path: Path) -> Any:
    """The saved object, with tensors as NumPy arrays and other objects as `Inert`."""
    require_file(path)
    refuse_other_kinds(path, "PyTorch weights", Kind.CHECKPOINT, Kind.ZIP)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or download it again.")
    with path.open("rb") as stream:
        return read_stream(path, stream)


def read_stream(path: Path, stream: IO[bytes]) -> Any:
    """The same for a file that lies in the archive at `path`."""
    start = stream.read(2)
    stream.seek(0)
    try:
        return (_from_zip if start == b"PK" else _from_stream)(path, stream)
    except InputError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        if not kind_of(path) and not start.startswith(pickle.PROTO):
            raise InputError(
                f"{path} is not a weights file. Give one written by torch.save, or safetensors."
            ) from error
        raise InputError(
            f"{path} is truncated or damaged ({one_line(error, 100)}). Copy or download it again."
        ) from error


def as_array(value: Any) -> np.ndarray | None:
    """A tensor, a pickled NumPy array of numbers, or a list of floats. None for anything else."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, list | tuple):
        return np.array(value) if len(value) > 1 and {*map(type, value)} == {float} else None
    if not (isinstance(value, Inert) and value.module.startswith("numpy")):
        return None
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if value.name == "_frombuffer":
            data, dtype, shape, order = value.arguments
        else:
            _, shape, dtype, is_fortran, data = value.state
            order = "CF"[is_fortran]
        kind = np.dtype(dtype.state[1] + dtype.arguments[0])
        return np.frombuffer(data, kind).reshape(shape, order=order) if kind.kind in "fiu" else None
    return None


def _from_zip(path: Path, stream: IO[bytes]) -> Any:
    with zipfile.ZipFile(stream) as archive:
        index = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
        if index is None:
            raise InputError(
                f"{path} is a zip archive that torch.save did not write. Unpack it first, or give "
                "a torch.export program as the model, with --trust."
            )
        limit_size(path, sum(member.file_size for member in archive.infolist()))
        reader = _Unpickler(path, io.BytesIO(archive.read(index)))
        saved = reader.load()
        for key in reader.storages:
            reader.fill(key, archive.read(f"{index.removesuffix('.pkl')}/{key}"))
        return saved


def _from_stream(path: Path, stream: IO[bytes]) -> Any:
    reader = _Unpickler(path, stream)
    saved = reader.load()
    if not isinstance(saved, int) or saved != _STREAM_MAGIC:
        return saved
    for _about_the_writer in range(2):
        _Unpickler(path, stream).load()
    reader = _Unpickler(path, stream)
    saved = reader.load()
    for key in _Unpickler(path, stream).load():
        dtype, storage = reader.storages[key]
        stream.read(8)  # The count, which the pickle gave too.
        reader.fill(key, stream.read(storage.size * np.dtype(dtype).itemsize))
    return saved


def limit_size(path: Path, size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise InputError(
            f"{path} expands past the {MAX_ARCHIVE_BYTES >> 30} GiB limit. "
            "Save only the weights, with torch.save(model.state_dict(), path)."
        )


class _Unpickler(pickle.Unpickler):
    """Tensors are views of storages, whose values follow the pickle and are filled in later."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        super().__init__(stream, encoding="latin-1")
        self._path = path
        self._stored_bytes = self._viewed_bytes = 0
        self.storages: dict[str, tuple[str, np.ndarray]] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in _STORAGE_DTYPES:
            return _STORAGE_DTYPES[name]
        # Fresh lambdas, so that a pickle cannot set attributes on anything that outlives it.
        known: dict[str, Any] = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda *given: self._tensor(*given[:4]),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
            "torch._tensor._rebuild_from_type_v2": lambda make, _, given, __: make(*given),
            "torch.storage._load_from_bytes": lambda b: _from_stream(self._path, io.BytesIO(b)),
            "_codecs.encode": lambda text, _: text.encode("latin-1"),
            "__builtin__.bytearray": lambda content=b"": b"" + content,
            "builtins.bytearray": lambda content=b"": b"" + content,
        }
        stand_in = type("Inert", (Inert,), {"module": module, "name": name})
        return known.get(f"{module}.{name}", stand_in)

    def persistent_load(self, identifier: Any) -> Any:
        if identifier[0] == "module":  # The older format stores a class with its source.
            return identifier[1]
        _, dtype, key, _device, count = identifier[:5]
        if dtype not in _STORAGE_DTYPES.values():
            raise InputError(f"{self._path} holds quantised tensors. Give the weights as trained.")
        if key not in self.storages:
            self._stored_bytes += abs(count) * np.dtype(dtype).itemsize
            limit_size(self._path, self._stored_bytes)
            self.storages[key] = dtype, np.zeros(count, "<f4" if dtype == _BFLOAT16 else dtype)
        return self.storages[key][1]

    def fill(self, key: str, content: bytes) -> None:
        dtype, storage = self.storages[key]
        values = np.frombuffer(content, dtype, storage.size)
        storage[:] = from_bfloat16(values) if dtype == _BFLOAT16 else values

    def _tensor(
        self, storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> np.ndarray:
        self._viewed_bytes += abs(math.prod(map(int, shape))) * storage.itemsize
        limit_size(self._path, self._viewed_bytes)
        if not storage.size:
            return storage.reshape(shape)
        # This constructor checks that the view stays inside a buffer that is not empty.
        steps = [int(stride) * storage.itemsize for stride in strides]
        return np.ndarray(shape, storage.dtype, storage, int(offset) * storage.itemsize, steps)
