format_version: 3
spec:
  policy: yopo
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
    most_yaw_goal_weight: 6.0
    runs_past_plan_end: true
    continuity: 1
  corridor:
source:
  name: tiny.onnx
  sha256: 71450ff0287689ea4fec31b8b42332721041e3afbb3ff9ae5fb2814d91234307
  network: the user's own ONNX model
  geometry_from: tiny.yaml
precision: fp32
holds_precision: true
tolerance_m:
  fp32: 0.01
files:
  reference.npz: 
    7a21c6d669f39ad12f983106751aaae0a2d94b4129155cd662b3dd1b64b312af
  model_fp32.onnx: 
    71450ff0287689ea4fec31b8b42332721041e3afbb3ff9ae5fb2814d91234307
spec_sha256: 80b4e37fc61e54aa71376606e94d318699cfd975f3590068b03b1b00776b6588
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against ONNX Runtime 1.32.0 on CPU
  agreement:
    frames: 200
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 0.0
    velocity_error_m_s: 0.0
    acceleration_error_m_s2: 0.0
    score_error: 0.0
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
    chooses: cell
    other_errors_m: {}
