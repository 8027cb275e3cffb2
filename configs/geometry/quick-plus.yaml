# Overlay: what plus means after geometry/quick, whose network has a pyramid already and no use for BatchNorm
model:
  init_args:
    one_cycle: true
