format_version: 2
spec:
  policy: custom
  rate: 30.0
  horizontal_fov_deg: 87.0
  vertical_fov_deg: 56.0
  max_depth: 10.0
  max_speed: 4.0
  waypoint_period:
  camera_pitch_deg:
  inputs:
    depth:
    - 1
    - 1
    - 9
    - 16
    goal_world:
    - 1
    - 3
    speed:
    - 1
    - 1
    memory:
    - 1
    - 3
  outputs:
    command_velocity_world:
    - 1
    - 3
    next_memory:
    - 1
    - 3
source:
  name: smoothed.onnx
  sha256: 5ef901488c2da41d16e854d4fbfe0176cd51a3680f72625823c6c4f96e1bb76e
  network: a custom policy that gives command_velocity_world, with a memory of 3
  geometry_from: config.yaml
precision: fp32
holds_precision: true
tolerance_m:
  fp32: 0.01
files:
  reference.npz: 
    a6dd7ef411e43d18de0590b93a0c6348ef7c768a055c1c8da3683622b4f66a29
  model_fp32.onnx: 
    5ef901488c2da41d16e854d4fbfe0176cd51a3680f72625823c6c4f96e1bb76e
spec_sha256: 69bf03f6e0e35279232cad0255a248bd751ce076dd72c5b61eb61f59f6329278
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against ONNX Runtime 1.32.0 on CPU
  agreement:
    frames: 60
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 0.0
    velocity_error_m_s: 0.0
    acceleration_error_m_s2: 0.0
    score_error: 0.0
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
    other_errors_m: {}
