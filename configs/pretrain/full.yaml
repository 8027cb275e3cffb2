# A larger codebook from more of your videos, for a machine with a GPU or many cores
extends: pretrain/quick
save_every: 200
model:
  init_args: {dimensions: 64, words: 128, points: 256, whitening_steps: 50}
data:
  init_args: {batch_size: 32, cached_clips: 20000}
trainer:
  max_steps: 1000
