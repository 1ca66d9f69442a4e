import pytest

from policy_trt.errors import InputError
from policy_trt.runtime.shapes import complete_shapes, parse_shape, probe_shapes, resolve_shapes


@pytest.mark.parametrize(
    ("text", "declared", "expected"),
    [
        ("224 224", None, "1x3x224x224"),
        ("224", None, "1x3x224x224"),
        ("1x10", None, "1x10"),
        ("1 3 96 160", None, "1x3x96x160"),
        ("1:70x3x8x8", None, "1:70:70x3x8x8"),
        ("96 160", (-1, 1, -1, -1), "1x1x96x160"),
        ("96x160", (-1, -1, -1, 3), "1x96x160x3"),
        ("4 10", (-1, 10), "4x10"),
    ],
)
def test_shapes_are_read_as_meant(text, declared, expected):
    assert str(parse_shape(text, declared)[1]) == expected


@pytest.mark.parametrize(
    "text",
    ["", "x", "a=", "1xx2", "0x3", "-1x3", "9:2x3", "1:2:3:4", "1.5", "1x" * 9 + "1", "9" * 99],
)
def test_nonsense_is_refused(text):
    with pytest.raises(InputError, match="--shape"):
        parse_shape(text)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1x4"], "any of a:0, b"),
        (["c=1x4"], "no input 'c'"),
        (["a:0=1x5"], "does not fit"),
        (["b=1x4", "b=2x4"], "twice"),
        (["a:0=1x4"], "--shape b=Nx4"),
        (["b=9999999999x4"], "over the limit"),
    ],
)
def test_shapes_must_suit_the_model(texts, message):
    declared = {"a:0": (-1, 4), "b": (-1, 4), "fixed": (2,)}
    with pytest.raises(InputError, match=message):
        complete_shapes(resolve_shapes(texts, declared), declared)


@pytest.mark.parametrize(
    ("text", "batches"), [("1:70x2", [1, 8, 70]), ("1:7:70x2", [1, 7, 70]), ("5x2", [5])]
)
def test_a_range_is_probed_at_its_ends_and_inside(text, batches):
    assert [probe["x"][0] for probe in probe_shapes({"x": parse_shape(text)[1]})] == batches
