# Our best 64×64 generator for an hour on two cores, for any folder of videos
save_every: 500
model:
  class_path: mutoscope.SVGANModule
  init_args:
    generator: {class_path: mutoscope.nets.LayeredGenerator}
    image_discriminator: {class_path: mutoscope.nets.G3ANImageDiscriminator, init_args: {width: 16}}
    video_discriminator: {class_path: mutoscope.nets.MotionDiscriminator}
    sparse_frames: [0, 1, 3, 7]
    lambda_d: 0.0
    lambda_g: 0.0
    optimizer: soap
    learning_rate: 2.0e-3
    betas: [0.0, 0.99]
    weight_decay: 0.0
    diff_augment: true
    average_decay: 0.998
    video_learning_factor: 0.5
data:
  class_path: mutoscope.ClipDataModule
  init_args: {size: 64, frames: 16, stride: 2, batch_size: 8}
trainer:
  max_steps: 40000
  max_time: "00:01:00:00"
  limit_val_batches: 0  # one score would take a third of the hour
  log_every_n_steps: 50
