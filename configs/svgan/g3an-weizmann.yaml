# Table 1: G3AN on Weizmann
extends: svgan/g3an
data:
  class_path: mutoscope.WeizmannDataModule
