# The first stage, as published: flow on FlyingChairs
model:
  class_path: mutoscope.GeometryPretrainModule
  init_args:
    task: flow
    learning_rate: 1.0e-4
    milestones: [333480, 444640]  # epochs 120 and 160, of 2,779 steps each
data:
  class_path: mutoscope.FlyingChairsDataModule
trainer:
  max_steps: 555800
