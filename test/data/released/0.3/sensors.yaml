/**:
  ros__parameters:
    sensors: [lidar, rear]
    lidar: {kind: lidar, topic: /livox/lidar, z: 0.1, min_elevation_deg: -7.0, max_elevation_deg: 52.0}
    rear: {kind: depth, topic: /rear/depth/image_rect_raw, x: -0.1, yaw_deg: 180.0}
