"""What runs beside the node: the demo, the benchmark, the simulator and the listening doctor."""
