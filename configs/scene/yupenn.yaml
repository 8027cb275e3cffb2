# For mutoscope test: Table 1 on YUPENN, leaving one video out
model:
  class_path: mutoscope.SceneProbeModule
data:
  class_path: mutoscope.YUPENNDataModule
  init_args: {gap: 1}
