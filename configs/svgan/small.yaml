# The paper's recipe at a size for two cores: MoCoGAN, 32×32, width 16
extends: svgan/mocogan
save_every: 100
model:
  init_args:
    generator: {init_args: {width: 16}}
    image_discriminator: {init_args: {width: 16}}
    video_discriminator: {init_args: {width: 16}}
data:
  init_args: {size: 32, batch_size: 16, score_clips: 64}
trainer:
  max_steps: 2000
  val_check_interval: 1000
  log_every_n_steps: 20
