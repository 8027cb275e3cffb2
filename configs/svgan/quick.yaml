# The demo: a few minutes on two cores, with a recipe that stays stable at this size
extends: svgan/small
model:
  init_args:
    generator: {init_args: {warmup: 4}}
    # Single frames cost little to judge. With spectral norm here too, shapes stay washed-out blobs in this time.
    image_discriminator: {init_args: {width: 32}}
    video_discriminator: {init_args: {width: 8, norm: spectral}}
    learning_rate: 2.0e-3
    betas: [0.0, 0.99]
    diff_augment: true
    average_decay: 0.99
data:
  init_args: {batch_size: 8}
