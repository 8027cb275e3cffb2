# Table 1: MoCoGAN on UvA-NEMO
extends: svgan/mocogan
data:
  class_path: mutoscope.UvANEMODataModule
