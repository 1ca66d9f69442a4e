"""From the trajectory in force to what the vehicle is sent."""
