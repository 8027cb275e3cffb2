# Table 1: G3AN on UvA-NEMO
extends: svgan/g3an
data:
  class_path: mutoscope.UvANEMODataModule
