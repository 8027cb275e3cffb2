import pytest
import torch
from torch.nn import functional as F

from mutoscope.metrics import FeatureNetwork
from mutoscope.nets.fast.frozen import FrozenConv, max_pool
from mutoscope.nets.i3d import I3D

STAGES = [("3b 3c", (1, 3, 3), (1, 2, 2)), ("4b 4c 4d 4e 4f", (3, 3, 3), (2, 2, 2)), ("5b 5c", (2, 2, 2), (2, 2, 2))]


def same(x, kernel, stride):
    """TensorFlow's definition of SAME."""
    totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
    return F.pad(x, [side for total in reversed(totals) for side in (total // 2, total - total // 2)])


def plain_pool(x, kernel, stride):
    return F.max_pool3d(same(x, kernel, stride), kernel, stride)


def plain_i3d(weights, clips):
    def unit(name, x, stride=(1, 1, 1)):
        kernel = weights[f"{name}.conv3d.weight"]
        norm = [weights[f"{name}.bn.{part}"] for part in ("running_mean", "running_var", "weight", "bias")]
        return F.batch_norm(F.conv3d(same(x, kernel.shape[2:], stride), kernel, stride=stride), *norm, eps=1e-3).relu()

    x = F.interpolate(clips.transpose(1, 2), (clips.shape[1], 224, 224), mode="trilinear") * 2 - 1
    x = plain_pool(unit("Conv3d_1a_7x7", x, (2, 2, 2)), (1, 3, 3), (1, 2, 2))
    x = unit("Conv3d_2c_3x3", unit("Conv3d_2b_1x1", x))
    for blocks, kernel, stride in STAGES:
        x = plain_pool(x, kernel, stride)
        for at in (f"Mixed_{block}" for block in blocks.split()):
            wide, narrow = (unit(f"{at}.{b}b", unit(f"{at}.{b}a", x)) for b in ("b1", "b2"))
            x = torch.cat([unit(f"{at}.b0", x), wide, narrow, unit(f"{at}.b3b", plain_pool(x, [3] * 3, [1] * 3))], 1)
    x = F.conv3d(F.avg_pool3d(x, (2, 7, 7), 1), weights["logits.conv3d.weight"], weights["logits.conv3d.bias"])
    return x.flatten(2).mean(2)


def random_weights(width):
    """I3D's layers, only narrower."""
    total = 4 * width + 3
    units = {"Conv3d_1a_7x7": (width, 3, 7), "Conv3d_2b_1x1": (width, width, 1), "Conv3d_2c_3x3": (total, width, 3)}
    for block in " ".join(blocks for blocks, _, _ in STAGES).split():
        branches = {"b0": (width + 1, total, 1), "b1a": (width + 2, total, 1), "b1b": (width + 2, width + 2, 3)}
        branches |= {"b2a": (width, total, 1), "b2b": (width, width, 3), "b3b": (width, total, 1)}
        units |= {f"Mixed_{block}.{name}": shape for name, shape in branches.items()}
    weights = {"logits.conv3d.weight": torch.randn(400, total, 1, 1, 1), "logits.conv3d.bias": torch.randn(400)}
    for name, (outputs, inputs, k) in units.items():
        weights[f"{name}.conv3d.weight"] = torch.randn(outputs, inputs, k, k, k) * (2 / (inputs * k**3)) ** 0.5
        weights |= {f"{name}.bn.{part}": torch.rand(outputs) + 0.5 for part in ("weight", "running_var")}
        weights |= {f"{name}.bn.{part}": torch.randn(outputs) / 10 for part in ("bias", "running_mean")}
    return weights


def assert_near(ours, plain, share=1e-4):
    torch.testing.assert_close(ours, plain, rtol=0, atol=share * float(plain.abs().max()))


@pytest.mark.parametrize("frames", [1, 2, 5, 8, 9, 16, 17, 30])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (7, 2)])
def test_both_ways_of_convolving_are_a_plain_convolution(frames, kernel, stride):
    x, weight, bias = torch.randn(1, 3, frames, 10, 10), torch.randn(5, 3, *[kernel] * 3), torch.randn(5)
    plain = F.conv3d(same(x, [kernel] * 3, [stride] * 3), weight, bias, stride)
    conv = FrozenConv(weight, bias, stride)
    assert_near(conv.winograd(x), plain)
    assert_near(conv.direct(x), plain)


@pytest.mark.parametrize("frames", [2, 3, 4, 5])
@pytest.mark.parametrize(("kernel", "stride"), [((1, 3), (1, 2)), ((3, 3), (1, 1)), ((3, 3), (2, 2)), ((2, 2), (2, 2))])
def test_pooling_by_axes_is_plain_pooling(frames, kernel, stride):
    x = torch.rand(2, 3, frames, 14, 7)
    assert torch.equal(max_pool(x, kernel, stride), plain_pool(x, (*kernel, kernel[1]), (*stride, stride[1])))


@pytest.mark.parametrize("shape", [(2, 9, 3, 20, 30), (1, 22, 3, 240, 250)])
def test_the_network_is_the_plain_one(shape):
    weights, clips = random_weights(4), torch.rand(shape)
    assert_near(I3D(weights)(clips), plain_i3d(weights, clips))


def test_the_real_weights_give_the_plain_logits(i3d_weights):
    weights, clips = torch.load(i3d_weights), torch.rand(1, 16, 3, 48, 64)
    assert_near(I3D(weights)(clips), plain_i3d(weights, clips))


@pytest.mark.gpu
def test_a_gpu_gives_the_features_of_a_cpu_even_under_autocast():
    network, clips = FeatureNetwork(I3D(random_weights(32))), torch.rand(18, 16, 3, 64, 64)
    on_cpu = network(clips[[0, -1]])
    with torch.autocast("cuda"):
        on_gpu = network(clips.cuda())
    assert on_gpu.is_cuda
    assert_near(on_gpu[[0, -1]].cpu(), on_cpu)
