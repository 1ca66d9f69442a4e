# OAK-D. Turn off the driver's stereo.i_aligned (i_align_depth in its v2), which narrows depth to
# the colour view. Set stereo.i_board_socket_id to 2, or CameraInfo is still the colour camera's.
#   depth_topic:=/oak/stereo/image_raw
#   camera_info_topic:=/oak/stereo/camera_info
/**:
  ros__parameters:
    camera_fov_deg: 72.0
    depth_min_range: 0.7      # at 800P; half that at 400P or with extended disparity
    depth_trusted_range: 7.0
    depth_qos: best_effort
