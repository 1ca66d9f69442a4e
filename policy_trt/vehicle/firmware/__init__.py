"""What PX4's and ArduPilot's own settings mean for a flight, however they were read."""
