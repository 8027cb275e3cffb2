# For mutoscope test: an SVM on a fixed encoder's features, on any class folders
model:
  class_path: mutoscope.SceneProbeModule
  init_args: {width: 16, stages: 3, batch_norm: true}  # without init_from: geometry/quick's encoder, untrained
data:
  class_path: mutoscope.LabelledDataModule
