policy: custom
rate: 30                 # Hz, as trained
horizontal_fov_deg: 87
vertical_fov_deg: 56
max_depth: 10            # m
max_speed: 4             # m/s, as trained
shapes:                  # those that the names leave open
  depth: [1, 1, 36, 64]
  memory: [1, 16]
