format_version: 1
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
tolerance_m:
  fp32: 0.01
  fp16: 0.05
files:
  reference.npz: 
    01fd08213365dc9cb37daa9005240b25aac6f0ab195386e3cf613a6c44a95e06
  model_fp32.onnx: 
    6d4b7ae06381d56aade42c6c36c263a35d4275d8de13e790957a376bccc42440
  checkpoint.pth: 
    c0ff2130ea79fd04b9c0b0ab531df18b85c372605774c44215585a0a4ce16ec4
  model_fp16.onnx: 
    be0ade048e2ef279ecfddc5935bc2b69e169b0bccc6f456013fe3842fc7887ce
spec_sha256: 80b4e37fc61e54aa71376606e94d318699cfd975f3590068b03b1b00776b6588
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 1.9669604487823774e-05
    velocity_error_m_s: 1.7419909946219493e-05
    acceleration_error_m_s2: 8.143890171966426e-06
    score_error: 4.76837158203125e-06
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
- subject: model_fp16.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.05
    failure: ''
    end_point_error_m: 0.02342388254125276
    velocity_error_m_s: 0.022688405597682336
    acceleration_error_m_s2: 0.017887348744028194
    score_error: 0.0063953399658203125
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
