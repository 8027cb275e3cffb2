# svgan/small with plus and both pretext tasks, in a few minutes on two cores
extends: [svgan/small, svgan/plus]
model:
  init_args:
    lambda_d: 1.0
    lambda_g: 0.1
    # Single frames cost little to judge. With spectral norm here, one of the three built-in shapes is never drawn.
    image_discriminator: {init_args: {width: 32, norm: batch}}
    image_gain: 1.0
