# SVGAN on MoCoGAN with the paper's settings, for any folder of videos
model:
  class_path: mutoscope.SVGANModule
  init_args:
    generator: {class_path: mutoscope.nets.MoCoGANGenerator}
    image_discriminator: {class_path: mutoscope.nets.MoCoGANImageDiscriminator}
    video_discriminator: {class_path: mutoscope.nets.MoCoGANVideoDiscriminator}
    lambda_d: 1.0
    lambda_g: 0.1
    weight_decay: 1.0e-5
data:
  class_path: mutoscope.ClipDataModule
  init_args: {size: 64, frames: 16, stride: 2, batch_size: 32}
trainer:
  max_steps: 100000  # the paper gives no length; this is MoCoGAN's
