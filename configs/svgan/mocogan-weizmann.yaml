# Table 1: MoCoGAN on Weizmann
extends: svgan/mocogan
data:
  class_path: mutoscope.WeizmannDataModule
