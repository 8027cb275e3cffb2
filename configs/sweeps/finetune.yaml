# For `wandb sweep`: fine-tuning for actions, judged on the validation videos and never on the test
command: [mutoscope, fit, -c, action/quick, -c, wandb, "${args}"]
method: bayes
metric: {name: val/soft_error, goal: minimize}
parameters:
  data.root: {value: classes}  # your own
  model.init_from: {value: runs/flow}  # your own
  model.learning_rate: {distribution: log_uniform_values, min: 0.003, max: 0.3}
  model.dropout: {values: [0.0, 0.1, 0.5]}
  model.freeze: {values: [false, true]}
  data.gap: {values: [1, 2, 4]}
