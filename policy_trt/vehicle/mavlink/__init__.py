"""Speaking MAVLink to PX4 or ArduPilot, with pymavlink and without ROS."""
