"""Whether time, depth, odometry and the vehicle itself can be trusted."""
