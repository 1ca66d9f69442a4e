format_version: 3
spec:
  policy: custom
  rate: 30.0
  horizontal_fov_deg: 87.0
  vertical_fov_deg: 56.0
  max_depth: 10.0
  ray_elevations_deg:
  - 0.0
  - 20.0
  ray_range: 6.0
  max_speed: 4.0
  waypoint_period:
  camera_pitch_deg:
  inputs:
    goal_level:
    - 1
    - 3
    speed:
    - 1
    - 1
    height_above_ground:
    - 1
    - 1
    movers_level:
    - 1
    - 2
    - 8
    rays_world:
    - 1
    - 2
    - 4
  outputs:
    command_velocity_level:
    - 1
    - 3
source:
  name: rays.onnx
  sha256: 59b727f6783da58abcf8267a1d46a7b91da2487ec858c0c616bb20f34ddc0553
  network: a custom policy that gives command_velocity_level
  geometry_from: config.yaml
precision: fp32
holds_precision: true
tolerance_m:
  fp32: 0.01
files:
  reference.npz: 
    8eb6b7d995705d7f7f5d4b40ca52de0ca78f7ac25f7fdabd70283cd1f525a25b
  model_fp32.onnx: 
    59b727f6783da58abcf8267a1d46a7b91da2487ec858c0c616bb20f34ddc0553
spec_sha256: 56bfbe4972024e54e2965da87da028b4a32ebecd865ff231ce055543e9576274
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
    chooses: ''
    other_errors_m: {}
