# Slow, gentle and fenced, for a first flight. Measure your vehicle and your field, and edit.
/**:
  ros__parameters:
    speed: 1.0
    max_acceleration: 2.0
    max_yaw_rate_deg: 45.0
    min_height: 0.8
    max_height: 2.5
    fence_min_x: -10.0
    fence_max_x: 10.0
    fence_min_y: -10.0
    fence_max_y: 10.0
    vehicle_radius: 0.3
    clearance_margin: 0.25
    max_tracking_error: 0.6
    flat_goals: true          # keep the present height, and ignore each goal's z
