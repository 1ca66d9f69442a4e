"""The flight's subscriptions, served by a thread of their own.

rclpy's executor gathers every entity of the node afresh for each message, which costs several
times as much as the message does. This waits on the subscriptions alone, with the calls that
rclpy's own wait_for_message makes.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation

from policy_trt.errors import InputError, one_line
from policy_trt.ros.node_thread import NodeThread

_WAIT_NS = 100_000_000


@dataclass(frozen=True)
class Feed:
    """A topic to subscribe to. A raw one's callback is given the serialised message."""

    message_type: Any
    topic: str
    callback: Callable[[Any], object]
    qos: Any
    is_raw: bool = False
    # A topic that wakes no thread, and is read just before each message of this one.
    companion: "Feed | None" = None


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        # Its events too: with Fast DDS, waiting for them would wake the executor at each message.
        return False


def start_inbox(
    node: Any, feeds: Iterable[Feed], before_each: Callable[[], None], closing: ExitStack
) -> None:
    group = _NotForTheExecutor()

    def subscribe(feed: Feed) -> Any:
        try:
            subscription = node.create_subscription(
                *(feed.message_type, feed.topic, feed.callback, feed.qos),
                callback_group=group,
                raw=feed.is_raw,
            )
        except RuntimeError as error:
            raise InputError(
                f"The node could not subscribe to {node.resolve_topic_name(feed.topic)} "
                f"({one_line(error)}). Check that no two topics are remapped to that name."
            ) from error
        closing.callback(node.destroy_subscription, subscription)
        return subscription

    # Each row ends with the subscription that is waited for.
    rows = [[subscribe(each) for each in (feed.companion, feed) if each] for feed in feeds]
    handles = [row[-1].handle for row in rows]
    rows_by_pointer = {row[-1].handle.pointer: row for row in rows}
    wait_set = rclpy_implementation.WaitSet(len(handles), 0, 0, 0, 0, 0, node.context.handle)
    closing.callback(wait_set.destroy_when_not_in_use)

    def serve() -> None:
        wait_set.clear_entities()
        for handle in handles:
            wait_set.add_subscription(handle)
        wait_set.wait(_WAIT_NS)
        for pointer in wait_set.get_ready_entities("subscription"):
            before_each()
            for subscription in rows_by_pointer[pointer]:
                taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
                if taken:
                    subscription.callback(taken[0])

    thread = NodeThread(node, "inbox", serve)
    thread.start()
    closing.callback(thread.stop)
