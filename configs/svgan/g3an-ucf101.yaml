# Table 1: G3AN on UCF101
extends: svgan/g3an
model:
  init_args:
    lambda_d: 0.1
    segment_crop: true
data:
  class_path: mutoscope.UCF101DataModule
