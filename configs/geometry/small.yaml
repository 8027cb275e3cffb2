# A small FlowNetS from rendered pairs alone, in a few minutes on two cores
save_every: 100
model:
  class_path: mutoscope.GeometryPretrainModule
  init_args:
    width: 16
    stages: 3
    batch_norm: true
    pyramid: true
    learning_rate: 4.0e-3
    one_cycle: true
data:
  class_path: mutoscope.PairDataModule
  init_args: {size: 64, motion: 8, batch_size: 16, score_pairs: 256}
trainer:
  max_steps: 8000
  val_check_interval: 2000
