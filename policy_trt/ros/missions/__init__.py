"""Goals, waypoints and actions, on their way to the Pilot."""
