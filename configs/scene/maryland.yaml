# For mutoscope test: Table 1 on Maryland, leaving one video out
extends: scene/yupenn
data:
  class_path: mutoscope.MarylandDataModule
