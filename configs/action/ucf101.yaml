# Tables 2 to 5: fine-tuning on UCF101, as published
model:
  class_path: mutoscope.ActionFinetuneModule
  init_args:
    learning_rate: 1.0e-2
    milestones: [6000, 12000]
    dropout: 0.1
data:
  class_path: mutoscope.UCF101ActionDataModule
  init_args: {split: 1, size: 224, gap: 1, samples: 25, mirror: true, batch_size: 200}
trainer:
  max_steps: 15000
