# For rooms and corridors: slow, low, and narrow enough for a door of 1.2 m. Set the radius and the
# heights for your vehicle and your ceiling. Two files are merged, so a fence can come from another.
/**:
  ros__parameters:
    speed: 1.5
    assist_speed: 1.0
    max_acceleration: 3.0
    min_height: 0.6
    max_height: 1.9           # under lintels and lamps, which give no readings if they are blank
    vehicle_radius: 0.2
    clearance_margin: 0.15
    comfort_margin: 0.15
    depth_trusted_range: 6.0
    max_tracking_error: 0.5
    max_detour: 15.0
