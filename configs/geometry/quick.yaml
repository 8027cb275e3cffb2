# Accurate flow and disparity from rendered pairs alone, in a few minutes on two cores
save_every: 100
model:
  class_path: mutoscope.GeometryPretrainModule
  init_args:
    network: pyramid
    loss: robust
    learning_rate: 6.0e-3
    one_cycle: true
    weight_decay: 0.0
data:
  class_path: mutoscope.PairDataModule
  init_args: {size: 96, motion: 20, batch_size: 4, score_pairs: 128}
trainer:
  max_steps: 2000
  val_check_interval: 500
  gradient_clip_val: 1.0
