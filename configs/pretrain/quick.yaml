# An encoder from any folder of unlabelled videos, in a few minutes on two cores
save_every: 50
model:
  class_path: mutoscope.MotionPretrainModule
data:
  class_path: mutoscope.ClipDataModule
  init_args: {size: [120, 160], frames: 16, stride: 1, crop: stretch, batch_size: 16, cached_clips: 2400}
trainer:
  max_steps: 150
  log_every_n_steps: 10
