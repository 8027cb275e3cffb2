"""Tiny random models, saved to folders as transformers and timm save them."""

import timm
import transformers

LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
PIXELS = {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.5, 0.25, 0.125]}


def image_model(folder):
    """Frames are scaled to 40, of which it sees 32."""
    model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=32, patch_size=8, **LAYERS)).eval()
    processor = transformers.BitImageProcessor(size={"shortest_edge": 40}, crop_size=32, **PIXELS)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def video_model(folder):
    config = transformers.VideoMAEConfig(image_size=32, patch_size=16, num_frames=4, **LAYERS)
    model = transformers.VideoMAEModel(config).eval()
    processor = transformers.VideoMAEImageProcessor(size={"shortest_edge": 32}, crop_size=32, **PIXELS)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def timm_model(folder):
    """Frames are scaled to 40, of which it sees 32."""
    model = timm.create_model("test_resnet").eval()
    model.pretrained_cfg |= {"input_size": (3, 32, 32), "crop_pct": 0.8, "mean": (0.2, 0.4, 0.6), "std": (0.5,) * 3}
    timm.models.save_for_hf(model, str(folder), safe_serialization=True)
    return model
