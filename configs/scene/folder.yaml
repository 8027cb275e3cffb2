# For mutoscope test: a classifier from any class folders, by an SVM on a fixed encoder
model:
  class_path: mutoscope.SceneProbeModule
  init_args: {width: 16, stages: 3, batch_norm: true}  # without init_from: geometry/small's encoder, untrained
data:
  class_path: mutoscope.LabelledDataModule
