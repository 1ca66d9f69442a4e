# The quadrotor that gazebo.launch.py flies, with its camera.
/**:
  ros__parameters:
    camera_fov_deg: 90.0
    camera_x: 0.15
    depth_min_range: 0.2
    depth_trusted_range: 15.0
    depth_qos: reliable
