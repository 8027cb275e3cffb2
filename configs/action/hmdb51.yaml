# Tables 2, 3 and 5: fine-tuning on HMDB51, as published
extends: action/ucf101
model:
  init_args:
    milestones: [3500, 4000]
data:
  class_path: mutoscope.HMDB51DataModule
trainer:
  max_steps: 5000
