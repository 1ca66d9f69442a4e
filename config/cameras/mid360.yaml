# A Livox Mid-360 through livox_ros_driver2 with xfer_format 0, upright on top of the vehicle.
# Correct its mounting in your own file. If there is no camera, add `use_camera: false` there.
/**:
  ros__parameters:
    sensors: [mid360]
    mid360:
      kind: lidar
      topic: /livox/lidar
      z: 0.1
      min_range: 0.1
      min_elevation_deg: -7.0
      max_elevation_deg: 52.0
