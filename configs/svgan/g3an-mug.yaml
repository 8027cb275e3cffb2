# Table 1: G3AN on MUG
extends: svgan/g3an
data:
  class_path: mutoscope.MUGDataModule
