# An overlay for any preset: log the run to wandb too
wandb: true
