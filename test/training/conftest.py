import pytest

from policy_trt.policy.bundle import Bundle

pytest.importorskip("torch", reason="needs torch, from the convert extra")


@pytest.fixture(scope="session")
def spec():
    return Bundle.open("demo").spec
