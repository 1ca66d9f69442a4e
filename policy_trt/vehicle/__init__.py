"""What drivers share without ROS: node settings, parameter files and decoding messages."""
