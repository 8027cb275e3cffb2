# For `wandb sweep`: how strongly the disparity stage keeps to the flow that it has learned
command: [mutoscope, fit, -c, geometry/quick, -c, wandb, "${args}"]
method: grid
metric: {name: val/mean_epe, goal: minimize}  # over both tasks: the new one alone would always favour forgetting
parameters:
  model.init_from: {value: runs/flow}  # your own
  model.task: {value: disparity}
  trainer.max_steps: {value: 2000}
  model.distillation: {values: [0.0, 0.1, 0.3, 1.0, 3.0, 10.0]}
