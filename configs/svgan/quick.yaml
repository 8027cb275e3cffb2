# The demo: a few minutes on two cores, with a recipe that stays stable at this size
extends: svgan/small
model:
  init_args:
    generator: {init_args: {warmup: 4}}
    image_discriminator: {init_args: {norm: spectral}}
    video_discriminator: {init_args: {norm: spectral}}
    learning_rate: 1.0e-3
    diff_augment: true
    average_decay: 0.99
trainer:
  max_steps: 1000
