format_version: 2
spec:
  generation: 2
  geometry:
    image_height: 96
    image_width: 160
    rows: 3
    columns: 5
    horizontal_fov_deg: 90.0
    vertical_fov_deg: 60.0
    horizontal_steering_deg: 30.0
    vertical_steering_deg: 30.0
    reach_m: 10.0
  depth_range_m: 20.0
  configured_speed: 6.0
  training_speed: 6.0
  training_acceleration: 6.0
  goal_shrinks_within_reach: true
  score_is_separate_output: true
  upstream:
    invalid_below: 0.002
    divides_millimetres: true
    yaw_goal_weight_grows: true
    yaw_dead_zone_m: 0.5
    max_yaw_rate_deg: 90.0
    reports_full_yaw_rate_across_pi: false
    arrival_radius_m: 5.0
    repeats_command_on_arrival: true
source:
  name: checkpoint.pth
  sha256: c0ff2130ea79fd04b9c0b0ab531df18b85c372605774c44215585a0a4ce16ec4
  network: ResNet-18 (16-32-64-128), softplus score
  geometry_from: checkpoint.yaml
precision: fp16
holds_precision: false
tolerance_m:
  fp32: 0.01
  fp16: 0.05
files:
  reference.npz: 
    1f2e123a0b62e9bc15149340b22a9a1b86287590592800c7c084bda4d268c8c5
  model_fp32.onnx: 
    18f2a68d598b4e2efd8d7eaecab8884ea8a77efcd28534b9ee29c57f29b9f056
  checkpoint.pth: 
    c0ff2130ea79fd04b9c0b0ab531df18b85c372605774c44215585a0a4ce16ec4
spec_sha256: 80b4e37fc61e54aa71376606e94d318699cfd975f3590068b03b1b00776b6588
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 1.814248139777188e-05
    velocity_error_m_s: 1.5611183585579247e-05
    acceleration_error_m_s2: 5.309938415561114e-06
    score_error: 5.7220458984375e-06
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
