# PX4's x500_depth in Gazebo, with its OakD-Lite, through ros_gz_bridge. With PX4 flying it, add:
#   depth_topic:=/depth_camera camera_info_topic:=/camera_info use_sim_time:=true
/**:
  ros__parameters:
    camera_fov_deg: 73.0
    camera_x: 0.132
    camera_z: 0.021
    depth_min_range: 0.2
    depth_trusted_range: 15.0
    depth_qos: reliable
    vehicle_radius: 0.39
    max_yaw_rate_deg: 60.0  # a sharper turn takes thrust that it needs to keep its height
