"""Keeping planning's small array work on one thread."""

from threadpoolctl import threadpool_limits


def use_one_thread() -> None:
    """For the whole process. On arrays this small, thread pools only spin on others' cores."""
    threadpool_limits(1, user_api="blas")
