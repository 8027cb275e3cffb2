# Table 1: MoCoGAN on MUG
extends: svgan/mocogan
data:
  class_path: mutoscope.MUGDataModule
