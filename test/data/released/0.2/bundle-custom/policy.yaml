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
    - 8
    - 8
    goal_level:
    - 1
    - 3
    memory:
    - 1
    - 2
  outputs:
    command_velocity_level:
    - 1
    - 3
    next_memory:
    - 1
    - 2
source:
  name: tiny_custom.py:Net
  sha256: 4336540fa618c7c755cc36780774b3c7c486b3052b8e9b43065d88afbf723966
  network: a custom policy that gives command_velocity_level, with a memory of 2
  geometry_from: tiny_custom.yaml
precision: fp32
holds_precision: true
tolerance_m:
  fp32: 0.01
files:
  reference.npz: 
    fcf7086c884bf00d3cf500f84fba392244a3154c0c363460f13eac61eecf3f21
  model_fp32.onnx: 
    4336540fa618c7c755cc36780774b3c7c486b3052b8e9b43065d88afbf723966
spec_sha256: 0ccb11cf9e0044b3569f952a160934b4dd4f4dfdb14ea90961bbf8a33b5b174f
verification:
- subject: model_fp32.onnx
  status: passed
  detail: ONNX Runtime 1.32.0 on CPU against PyTorch 2.13.0+cpu on CPU
  agreement:
    frames: 200
    tolerance_m: 0.01
    failure: ''
    end_point_error_m: 2.665604817230876e-07
    velocity_error_m_s: 2.665604817230876e-07
    acceleration_error_m_s2: 0.0
    score_error: 0.0
    same_cell_fraction: 1.0
    other_choice_cost: 0.0
    other_errors_m: {}
