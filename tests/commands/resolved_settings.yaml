# What each command line resolved to in the first release, by `ParsedExperiment.chosen`. Null removes an inherited
# setting. `reproduce` names its runs by a hash of these, so a change here makes users train them again.
-c action/ucf101: &action-ucf101
  {data.batch_size: 200, data.class_path: mutoscope.UCF101ActionDataModule, data.decoder: pyav, data.gap: 1,
   data.mirror: true, data.reverse: false, data.samples: 25, data.size: 224, data.split: 1, data.test_share: 0.25,
   model.batch_norm: false, model.class_path: mutoscope.ActionFinetuneModule, model.cuda_graph: true,
   model.discriminator: video, model.dropout: 0.1, model.freeze: false, model.learning_rate: 0.01,
   model.milestones: [6000, 12000], model.momentum: 0.9, model.one_cycle: false, model.stages: 5,
   model.weight_decay: 0.0005, model.width: 64, trainer.max_steps: 15000}
-c action/hmdb51: &action-hmdb51
  {<<: *action-ucf101, data.class_path: mutoscope.HMDB51DataModule, model.milestones: [3500, 4000],
   trainer.max_steps: 5000}
-c action/quick: &action-quick
  {<<: *action-ucf101, data.batch_size: 64, data.class_path: mutoscope.LabelledDataModule, data.gap: null,
   data.mirror: false, data.samples: null, data.size: null, model.batch_norm: true, model.learning_rate: 0.03,
   model.milestones: null, model.one_cycle: true, model.stages: 3, model.width: 16, save_every: 100,
   trainer.max_steps: 1000, trainer.val_check_interval: 250}
-c geometry/chairs: &geometry-chairs
  {data.batch_size: 8, data.class_path: mutoscope.FlyingChairsDataModule, data.every: 10.0, data.layout: auto,
   data.score_all: false, data.score_pairs: 640, data.size: [320, 448],
   model.class_path: mutoscope.GeometryPretrainModule, model.cuda_graph: true, model.distillation: 1.0,
   model.distillation_loss: end_point, model.learning_rate: 0.0001, model.loss: end_point,
   model.milestones: [333480, 444640], model.one_cycle: false, model.task: flow, model.weight_decay: 8.0e-05,
   trainer.max_steps: 555800}
-c geometry/small: &geometry-small
  {data.batch_size: 16, data.class_path: mutoscope.PairDataModule, data.motion: 8.0, data.score_pairs: 256,
   data.size: 64, model.batch_norm: true, model.class_path: mutoscope.GeometryPretrainModule, model.cuda_graph: true,
   model.distillation: 1.0, model.distillation_loss: end_point, model.learning_rate: 0.004, model.loss: end_point,
   model.one_cycle: true, model.pyramid: true, model.stages: 3, model.task: flow, model.weight_decay: 8.0e-05,
   model.width: 16, save_every: 100, trainer.max_steps: 8000, trainer.val_check_interval: 2000}
-c geometry/quick: &geometry-quick
  {<<: *geometry-small, data.batch_size: 4, data.motion: 20.0, data.score_pairs: 128, data.size: 96,
   model.batch_norm: null, model.learning_rate: 0.006, model.loss: robust, model.network: pyramid, model.pyramid: null,
   model.stages: null, model.weight_decay: 0.0, model.width: null, trainer.gradient_clip_val: 1.0,
   trainer.max_steps: 2000, trainer.val_check_interval: 500}
-c geometry/stereo:
  {<<: *geometry-chairs, data.class_path: mutoscope.StereoFilmsDataModule, data.score_all: null,
   model.learning_rate: 0.0005, model.milestones: [60000], model.task: disparity, trainer.max_steps: 80000}
-c pretrain/quick: &pretrain-quick
  {data.batch_size: 16, data.cached_clips: 2400, data.class_path: mutoscope.ClipDataModule, data.crop: stretch,
   data.decoder: pyav, data.frames: 16, data.mirror: false, data.score_clips: 2048, data.size: [120, 160],
   data.stride: 1, model.class_path: mutoscope.MotionPretrainModule, model.dimensions: 48, model.points: 128,
   model.whitening_steps: 25, model.words: 48, save_every: 50, trainer.log_every_n_steps: 10, trainer.max_steps: 150}
-c pretrain/full:
  {<<: *pretrain-quick, data.batch_size: 32, data.cached_clips: 20000, model.dimensions: 64, model.points: 256,
   model.whitening_steps: 50, model.words: 128, save_every: 200, trainer.max_steps: 1000}
-c scene/folder: &scene-folder
  {data.batch_size: 32, data.class_path: mutoscope.LabelledDataModule, data.decoder: pyav, data.mirror: false,
   data.reverse: false, data.split: 1, data.test_share: 0.25, model.batch_norm: true,
   model.class_path: mutoscope.SceneProbeModule, model.discriminator: video, model.stages: 3, model.width: 16}
-c scene/maryland: &scene-maryland
  {<<: *scene-folder, data.class_path: mutoscope.MarylandDataModule, data.gap: 1, model.batch_norm: false,
   model.stages: 5, model.width: 64}
-c scene/yupenn:
  {<<: *scene-maryland, data.class_path: mutoscope.YUPENNDataModule}
-c svgan/mocogan: &svgan-mocogan
  {data.batch_size: 32, data.class_path: mutoscope.ClipDataModule, data.crop: centre, data.decoder: pyav,
   data.frames: 16, data.mirror: false, data.score_clips: 2048, data.size: 64, data.stride: 2, model.average_decay: 0.0,
   model.betas: [0.5, 0.999], model.class_path: mutoscope.SVGANModule, model.cuda_graph: true,
   model.diff_augment: false, model.generator.appearance: 50,
   model.generator.class_path: mutoscope.nets.MoCoGANGenerator, model.generator.motion: 10, model.generator.warmup: 0,
   model.generator.width: 64, model.image_discriminator.bias: false,
   model.image_discriminator.class_path: mutoscope.nets.MoCoGANImageDiscriminator, model.image_discriminator.noise: 0.0,
   model.image_discriminator.norm: batch, model.image_discriminator.width: 64, model.image_frames: 1,
   model.image_gain: 1.0, model.image_task: appearance, model.lambda_d: 1.0, model.lambda_g: 0.1,
   model.learning_rate: 0.0002, model.literal_contrastive: false, model.optimizer: adam, model.segment_crop: false,
   model.temperature: 0.07, model.temporal_sampling: true, model.video_discriminator.bias: false,
   model.video_discriminator.class_path: mutoscope.nets.MoCoGANVideoDiscriminator, model.video_discriminator.noise: 0.0,
   model.video_discriminator.norm: batch, model.video_discriminator.width: 64, model.video_learning_factor: 1.0,
   model.video_share: 1.0, model.video_task: puzzle, model.weight_decay: 1.0e-05, trainer.max_steps: 100000}
-c svgan/g3an: &svgan-g3an
  {<<: *svgan-mocogan, data.stride: [2, 3], model.generator.appearance: 128, model.generator.attention: false,
   model.generator.class_path: mutoscope.nets.G3ANGenerator, model.image_discriminator.bias: true,
   model.image_discriminator.class_path: mutoscope.nets.G3ANImageDiscriminator, model.image_discriminator.noise: null,
   model.image_discriminator.norm: spectral, model.lambda_d: 0.5, model.video_discriminator.bias: true,
   model.video_discriminator.class_path: mutoscope.nets.G3ANVideoDiscriminator, model.video_discriminator.noise: null,
   model.video_discriminator.norm: spectral, model.weight_decay: 0.0}
-c svgan/small: &svgan-small
  {<<: *svgan-mocogan, data.batch_size: 16, data.score_clips: 64, data.size: 32, model.generator.width: 16,
   model.image_discriminator.width: 16, model.video_discriminator.width: 16, save_every: 100,
   trainer.log_every_n_steps: 20, trainer.max_steps: 2000, trainer.val_check_interval: 1000}
-c svgan/g3an-mug: &svgan-g3an-mug
  {<<: *svgan-g3an, data.class_path: mutoscope.MUGDataModule, data.crop: face}
-c svgan/g3an-ucf101:
  {<<: *svgan-g3an, data.class_path: mutoscope.UCF101DataModule, model.lambda_d: 0.1, model.segment_crop: true}
-c svgan/g3an-uva:
  {<<: *svgan-g3an-mug, data.class_path: mutoscope.UvANEMODataModule}
-c svgan/g3an-weizmann: &svgan-g3an-weizmann
  {<<: *svgan-g3an, data.class_path: mutoscope.WeizmannDataModule, data.crop: stretch, data.mirror: true}
-c svgan/mocogan-mug: &svgan-mocogan-mug
  {<<: *svgan-mocogan, data.class_path: mutoscope.MUGDataModule, data.crop: face}
-c svgan/mocogan-ucf101:
  {<<: *svgan-mocogan, data.class_path: mutoscope.UCF101DataModule, model.segment_crop: true}
-c svgan/mocogan-uva:
  {<<: *svgan-mocogan-mug, data.class_path: mutoscope.UvANEMODataModule}
-c svgan/mocogan-weizmann:
  {<<: *svgan-mocogan, data.class_path: mutoscope.WeizmannDataModule, data.crop: stretch, data.mirror: true}
-c svgan/quick: &svgan-quick
  {<<: *svgan-small, data.batch_size: 8, model.average_decay: 0.99, model.betas: [0.0, 0.99], model.diff_augment: true,
   model.generator.appearance: 12, model.generator.warmup: 4, model.image_discriminator.bias: true,
   model.image_discriminator.width: 32, model.image_frames: 4, model.learning_rate: 0.003, model.optimizer: soap,
   model.video_discriminator.bias: true, model.video_discriminator.norm: spectral, model.video_learning_factor: 0.6,
   model.video_share: 0.5, model.weight_decay: 0.0}
-c action/hmdb51 -c plus:
  {<<: *action-hmdb51, model.batch_norm: true}
-c action/quick -c scene/folder:
  {<<: *scene-folder, data.batch_size: 64, save_every: 100, trainer.max_steps: 1000, trainer.val_check_interval: 250}
-c action/ucf101 --data=mutoscope.LabelledDataModule:
  {<<: *action-ucf101, data.class_path: mutoscope.LabelledDataModule}
-c geometry/quick -c plus:
  {<<: *geometry-quick}
-c geometry/chairs -c plus:
  {<<: *geometry-chairs, model.batch_norm: true, model.learning_rate: 0.004, model.one_cycle: true, model.pyramid: true}
-c geometry/small --data FlyingChairsDataModule:
  {<<: *geometry-small, data.class_path: mutoscope.FlyingChairsDataModule, data.every: 10.0, data.layout: auto,
   data.motion: null, data.score_all: false}
-c geometry/small -c action/quick:
  {<<: *action-quick, data.size: 64}
-c svgan/g3an-weizmann -c plus:
  {<<: *svgan-g3an-weizmann, data.batch_size: 8, model.average_decay: 0.99, model.betas: [0.0, 0.99],
   model.diff_augment: true, model.generator.appearance: 12, model.generator.warmup: 4, model.image_frames: 4,
   model.image_gain: 2.0, model.lambda_d: 0.0, model.lambda_g: 0.0, model.learning_rate: 0.003, model.optimizer: soap,
   model.video_learning_factor: 0.6, model.video_share: 0.5}
-c svgan/mocogan-weizmann --data ClipDataModule:
  {<<: *svgan-mocogan}
-c svgan/small --data WeizmannDataModule:
  {<<: *svgan-small, data.class_path: mutoscope.WeizmannDataModule, data.crop: stretch, data.mirror: true}
-c svgan/small --data.class_path mutoscope.WeizmannDataModule:
  {<<: *svgan-small, data.class_path: mutoscope.WeizmannDataModule, data.crop: stretch, data.mirror: true}
-c svgan/small --data=mutoscope.MUGDataModule:
  {<<: *svgan-small, data.class_path: mutoscope.MUGDataModule, data.crop: face}
-c svgan/small --data={"class_path":"mutoscope.WeizmannDataModule"}:
  {<<: *svgan-small, data.class_path: mutoscope.WeizmannDataModule, data.crop: stretch, data.mirror: true}
-c svgan/small --model.generator mutoscope.nets.G3ANGenerator:
  {<<: *svgan-small, model.generator.appearance: 128, model.generator.attention: false,
   model.generator.class_path: mutoscope.nets.G3ANGenerator}
-c svgan/small --model.init_args.generator.class_path=mutoscope.nets.G3ANGenerator:
  {<<: *svgan-small, model.generator.appearance: 128, model.generator.attention: false,
   model.generator.class_path: mutoscope.nets.G3ANGenerator}
-c svgan/small -c geometry/chairs:
  {<<: *geometry-chairs, data.batch_size: 16, data.size: 32, model.weight_decay: 1.0e-05, save_every: 100,
   trainer.log_every_n_steps: 20, trainer.val_check_interval: 1000}
-c svgan/small -c plus:
  {<<: *svgan-quick, model.image_discriminator.norm: spectral, model.image_discriminator.width: 16,
   model.image_gain: 2.0, model.lambda_d: 0.0, model.lambda_g: 0.0}
-c svgan/small -c svgan/g3an:
  {<<: *svgan-g3an, data.score_clips: 64, model.generator.width: 16, model.image_discriminator.width: 16,
   model.video_discriminator.width: 16, save_every: 100, trainer.log_every_n_steps: 20,
   trainer.val_check_interval: 1000}
-c svgan/laptop:
  {data.batch_size: 8, data.class_path: mutoscope.ClipDataModule, data.crop: centre, data.decoder: pyav,
   data.frames: 16, data.mirror: false, data.score_clips: 2048, data.size: 64, data.stride: 2,
   model.average_decay: 0.998, model.betas: [0.0, 0.99], model.class_path: mutoscope.SVGANModule,
   model.cuda_graph: true, model.diff_augment: true, model.generator.appearance: 6,
   model.generator.class_path: mutoscope.nets.LayeredGenerator, model.generator.motion: 6, model.generator.width: 16,
   model.image_discriminator.bias: true, model.image_discriminator.class_path: mutoscope.nets.G3ANImageDiscriminator,
   model.image_discriminator.norm: spectral, model.image_discriminator.width: 16, model.image_frames: 1,
   model.image_gain: 1.0, model.image_task: appearance, model.lambda_d: 0.0, model.lambda_g: 0.0,
   model.learning_rate: 0.002, model.literal_contrastive: false, model.optimizer: soap, model.segment_crop: false,
   model.sparse_frames: [0, 1, 3, 7], model.temperature: 0.07, model.temporal_sampling: true,
   model.video_discriminator.class_path: mutoscope.nets.MotionDiscriminator, model.video_discriminator.width: 24,
   model.video_learning_factor: 0.5, model.video_share: 1.0, model.video_task: puzzle, model.weight_decay: 0.0,
   save_every: 500, trainer.limit_val_batches: 0, trainer.log_every_n_steps: 50, trainer.max_steps: 40000,
   trainer.max_time: "00:01:00:00"}
