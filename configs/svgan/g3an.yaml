# SVGAN on G3AN with the paper's settings, for any folder of videos
extends: svgan/mocogan
model:
  init_args:
    generator: {class_path: mutoscope.nets.G3ANGenerator}
    image_discriminator: {class_path: mutoscope.nets.G3ANImageDiscriminator}
    video_discriminator: {class_path: mutoscope.nets.G3ANVideoDiscriminator}
    lambda_d: 0.5
    weight_decay: 0.0
data:
  init_args:
    stride: [2, 3]
