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
  name: tiny.pth
  sha256: ae36d131f99bd3181fbe89960aa69d1818f5163fd7b690eb82205cf9be3b1582
  network: ResNet-18 (2-2-2-4), softplus score
  geometry_from: tiny.yaml
precision: fp16
tolerance_m:
  fp32: 0.01
  fp16: 0.05
files:
  reference.npz: 
    51df6ba612426c71d77de42381b28eba58f71c3087f3c444ef4cb2e9a24aa664
  model_fp32.onnx: 
    32d4927ccf0606edd5c8fffbe53b966d1bf5e2243030f92c237b67fd69a20de0
  checkpoint.pth: 
    ae36d131f99bd3181fbe89960aa69d1818f5163fd7b690eb82205cf9be3b1582
  model_fp16.onnx: 
    e166fd476c11645ae1eb76dff098501c18862860c3b287c0c88251f6845357dc
spec_sha256: 80b4e37fc61e54aa71376606e94d318699cfd975f3590068b03b1b00776b6588
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 3.7330480737744197e-07
    velocity_error_m_s: 4.564354833740822e-07
    acceleration_error_m_s2: 4.6457222906484066e-07
    score_error: 1.1920928955078125e-07
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
- subject: model_fp16.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.05
    failure: ''
    end_point_error_m: 9.885793075332056e-06
    velocity_error_m_s: 3.0687891433525046e-05
    acceleration_error_m_s2: 4.389001131283858e-05
    score_error: 1.3709068298339844e-06
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
