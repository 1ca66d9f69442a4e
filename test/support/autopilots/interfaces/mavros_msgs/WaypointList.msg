uint16 current_seq
Waypoint[] waypoints
