format_version: 2
spec:
  policy: yopo
  generation: 3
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
    most_yaw_goal_weight: 2.0
    runs_past_plan_end: false
    continuity: 1
  corridor:
    samples: 10
    warp_m: 2.0
    least_doubt: 0.02
    most_doubt: 0.5
source:
  name: checkpoint.pth
  sha256: d7e6ce431c994aea19ad3c7ae3b52cf1bb2ef0b223e08ae23da12b398a504665
  network: ResNet-18 (16-32-64-128), softplus score
  geometry_from: checkpoint.yaml
precision: fp16
holds_precision: false
tolerance_m:
  fp32: 0.01
  fp16: 0.05
files:
  model_fp16.onnx: 
    6ad2f93eb29b753916b9eb0fe7ffd64c8c20d548f899391e87beff3bd3726757
  reference.npz: 
    b6604a024c3b3d824ce4ccdf42b87dba6389a044183be85877e856e8adf1b331
  model_fp32.onnx: 
    276674b6e8a71ef0fb2b754028a8d62f7f81f9cf6536f7ec2212041f8e7e0997
  checkpoint.pth: 
    d7e6ce431c994aea19ad3c7ae3b52cf1bb2ef0b223e08ae23da12b398a504665
spec_sha256: 23aa46e7fc4cfd9a539c12586d3fa4a878c788964b1d13ac855fe4ba4499a210
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 1.6917444829580818e-05
    velocity_error_m_s: 1.5549102878952532e-05
    acceleration_error_m_s2: 4.943526197225405e-06
    score_error: 2.1457672119140625e-06
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
    other_errors_m:
      waypoint error: 6.02718677685514e-06
      timing error: 2.0675361156463623e-06
      predicted-clearance error: 3.0322000694749107e-06
- subject: model_fp16.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.05
    failure: ''
    end_point_error_m: 0.02026346212448813
    velocity_error_m_s: 0.02625997310605502
    acceleration_error_m_s2: 0.005901583733506885
    score_error: 0.0021626949310302734
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
    other_errors_m:
      waypoint error: 0.008417020442678546
      timing error: 0.004705898463726266
      predicted-clearance error: 0.007574418962504881
