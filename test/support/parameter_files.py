"""Parameter files that the commands and the node must both read, or both refuse."""

ROOT, UAV1 = "/policy_trt", "/uav1/policy_trt"
QOS = "qos_overrides: {/parameter_events: {publisher: {depth: 9}}}, qos_overrides./a.b.depth: 1"
SLOW, FAST = "speed: 1", "speed: 5"


def sections(contents):
    return "".join(f"'{name}':\n  ros__parameters: {{{text}}}\n" for name, text in contents.items())


# The node's name, the file, and the speed that it gets.
ACCEPTED = {
    "wildcard": (UAV1, sections({"/**": SLOW}), 1),
    "bare name": (ROOT, sections({"policy_trt": SLOW}), 1),
    "nested": (UAV1, f"uav1:\n  policy_trt:\n    ros__parameters: {{{SLOW}}}", 1),
    "any namespace": (UAV1, sections({"/**/policy_trt": SLOW}), 1),
    "ours overrides": (ROOT, sections({"/**": FAST, ROOT: SLOW}), 1),
    "the last wins": (ROOT, sections({ROOT: FAST, "/**": SLOW}), 1),
    "another vehicle": (ROOT, sections({ROOT: SLOW, "/uav2/**": FAST}), 1),
    "a fleet": (UAV1, sections({"/uav1/**": SLOW, "/uav10/**": FAST, ROOT: FAST}), 1),
    "renamed": ("/policy_trt_1", sections({"policy_trt_1": SLOW, "policy_trt_2": FAST}), 1),
    "other nodes": (
        ROOT,
        sections({"/**": SLOW, "gimbal": FAST, "policy_trt_bridge": "port: 1", "/a/**": "b: 1"}),
        1,
    ),
    "ROS's own": (ROOT, sections({ROOT: f"{SLOW}, use_sim_time: false, {QOS}"}), 1),
}
# The node's name, the file, and the section that is named.
REFUSED = {
    name: (node, sections({**beside, section: text}), section)
    for name, (node, beside, section, text) in {
        "misnamed": (ROOT, {}, "policy_trt_node", SLOW),
        "another name": (ROOT, {}, "planner", SLOW),
        "executable's name": (ROOT, {ROOT: SLOW}, "policy_node", "max_speed: 1"),
        "slip": (ROOT, {"/**": SLOW}, "polcy_trt", "max_height: 2"),
        "bare name in a namespace": (UAV1, {UAV1: SLOW}, "policy_trt", "max_height: 2"),
        "forgotten namespace": (ROOT, {"/**": FAST}, UAV1, SLOW),
        "wrong namespace": (UAV1, {"/**": FAST}, "/uav_1/**", SLOW),
        "one level short": (UAV1, {"/**": FAST}, "/*", SLOW),
        "renamed": ("/planner", {"/**": FAST}, "policy_trt", SLOW),
        "only our parameters": (ROOT, {"/**": FAST}, "yopo", f"{SLOW}, fence_max_x: 9"),
    }.items()
}
