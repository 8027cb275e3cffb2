# For `wandb sweep`: the weights of SVGAN's pretext tasks, and the contrastive temperature
command: [mutoscope, fit, -c, svgan/small, -c, wandb, "${args}"]
method: bayes
metric: {name: val/fvd, goal: minimize}
parameters:
  data.root: {value: videos}  # your own
  data.score_clips: {value: 256}
  model.lambda_d: {distribution: log_uniform_values, min: 0.05, max: 2.0}
  model.lambda_g: {distribution: log_uniform_values, min: 0.01, max: 0.5}
  model.temperature: {values: [0.05, 0.07, 0.1, 0.2, 0.5]}
