# The quadrotor of gazebo.launch.py, with its lidar switched on. For that alone, add
# `use_camera:=false`.
/**:
  ros__parameters:
    camera_fov_deg: 90.0
    camera_x: 0.15
    depth_min_range: 0.2
    depth_trusted_range: 15.0
    depth_qos: reliable
    sensors: [lidar]
    lidar:
      kind: lidar
      z: 0.1
      min_range: 0.1
      min_elevation_deg: -22.5
      max_elevation_deg: 22.5
