"""All that the node says about a flight. None of it runs on the setpoint thread."""
