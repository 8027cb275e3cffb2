# The second stage, as published: disparity on 3D films. With --model.init_from, it keeps that run's flow
model:
  class_path: mutoscope.GeometryPretrainModule
  init_args:
    task: disparity
    learning_rate: 5.0e-4
    milestones: [60000]
data:
  class_path: mutoscope.StereoFilmsDataModule
trainer:
  max_steps: 80000
