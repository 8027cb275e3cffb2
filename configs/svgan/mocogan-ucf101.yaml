# Table 1: MoCoGAN on UCF101
extends: svgan/mocogan
model:
  init_args:
    segment_crop: true
data:
  class_path: mutoscope.UCF101DataModule
