import pytest

rclpy = pytest.importorskip("rclpy", reason="needs ROS 2")

from rclpy.executors import SingleThreadedExecutor  # noqa: E402

from policy_trt.ros.node_thread import NodeThread  # noqa: E402


@pytest.mark.ros
def test_a_thread_that_fails_takes_the_node_with_it():
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node("failing", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    thread = NodeThread(node, "doomed", lambda: 1 / 0)
    thread.start()
    with pytest.raises(ZeroDivisionError):
        for _ in range(30):
            executor.spin_once(timeout_sec=1)
    assert thread.stop()
    node.destroy_node()
    context.shutdown()
