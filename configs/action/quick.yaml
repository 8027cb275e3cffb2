# Fine-tuning on any class folders. Give it --model.init_from a run: geometry/small takes a minute or two on two cores
save_every: 100
model:
  class_path: mutoscope.ActionFinetuneModule
  init_args:
    width: 16
    stages: 3
    batch_norm: true
    learning_rate: 0.03
    one_cycle: true
data:
  class_path: mutoscope.LabelledDataModule
  init_args: {batch_size: 64}
trainer:
  max_steps: 1000
  val_check_interval: 250
