"""Each fast layer beside the plain one: outputs and gradients."""

from functools import partial

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from mutoscope.nets.fast import convolution, one_axis, small_maps, winograd
from mutoscope.nets.fast.attention import QuickAttention
from mutoscope.nets.fast.convolution import convolve_with_still
from mutoscope.nets.fast.matmul import matmul
from mutoscope.nets.fast.spectral_norm import spectral_norm

PLAIN = {(2, False): F.conv2d, (3, False): F.conv3d, (2, True): F.conv_transpose2d, (3, True): F.conv_transpose3d}


def leaf(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def assert_equivalent(ours, plain, inputs, share=1e-9):
    pull = torch.randn_like(plain)
    found, expected = ([y, *torch.autograd.grad(y, inputs, pull)] for y in (ours, plain))
    for a, b in zip(found, expected, strict=True):
        torch.testing.assert_close(a, b, rtol=0, atol=share * float(b.detach().abs().max()))


@st.composite
def axes(draw):
    kernel, stride = draw(st.sampled_from([(1, 1), (3, 1), (4, 1), (4, 2), (2, 2), (3, 2), (5, 2)]))
    padding, outputs = draw(st.integers(0, kernel // 2)), draw(st.integers(1, 7))
    length = (outputs - 1) * stride + kernel - 2 * padding
    assume(length > 0)
    return winograd.Axis(length, kernel, stride, padding, draw(st.integers(1, 5)) if kernel > stride else 1)


@pytest.mark.parametrize("transposed", [False, True])
@given(tiled=st.lists(axes(), min_size=2, max_size=3))
def test_winograd_at_any_tiling(tiled, transposed):
    lengths, kernel, stride, padding, _ = zip(*tiled, strict=True)
    x = leaf(2, 4, *(axis.outputs for axis in tiled)) if transposed else leaf(2, 3, *lengths)
    weight = leaf(4, 3, *kernel)
    plain = PLAIN[len(tiled), transposed](x, weight, None, stride, padding)
    assert_equivalent(winograd.convolve(x, weight, tiled, transposed), plain, [x, weight])


@pytest.mark.parametrize("transposed", [False, True])
@given(tiled=st.lists(axes(), min_size=2, max_size=3))
def test_winograd_along_one_axis_and_small_maps_as_a_matrix(tiled, transposed):
    lengths, kernel, stride, padding, _ = zip(*tiled, strict=True)
    x = leaf(2, 4, *(axis.outputs for axis in tiled)) if transposed else leaf(2, 3, *lengths)
    weight, plain = leaf(4, 3, *kernel), partial(PLAIN[len(tiled), transposed], stride=stride)
    ours = one_axis.convolve(x, weight, tiled[0], transposed, partial(plain, padding=(0, *padding[1:])))
    assert_equivalent(ours, plain(x, weight, padding=padding), [x, weight])
    if len(tiled) == 2:
        ours = small_maps.convolve(x, weight, tuple(tiled), transposed)
        assert_equivalent(ours, plain(x, weight, padding=padding), [x, weight])


@pytest.mark.parametrize(
    ("kind", "layer", "shape", "route"),
    [
        ("Conv3d", (64, 128, 4, (1, 2, 2), (0, 1, 1)), (1, 64, 13, 32, 32), one_axis),
        ("Conv2d", (256, 256, 3, 1, 1), (4, 256, 28, 28), one_axis),
        ("ConvTranspose2d", (256, 8, 4, 2, 1), (2, 256, 4, 4), small_maps),
    ],
)
def test_each_route_of_bfloat16_is_near_float32(kind, layer, shape, route, monkeypatch):
    calls, convolve = [], route.convolve
    monkeypatch.setattr(route, "convolve", lambda *arguments: calls.append(1) or convolve(*arguments))
    fast, x = getattr(convolution, kind)(*layer), leaf(*shape, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        ours = fast(x)
    assert calls
    pull = torch.randn_like(plain := getattr(nn, kind).forward(fast, x))
    found, expected = ([y, *torch.autograd.grad(y, [x, fast.weight], pull)] for y in (ours.float(), plain))
    assert all((a - b).norm() < 0.02 * b.norm() for a, b in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("kind", "layer", "shape", "by_winograd"),
    [
        ("Conv3d", (64, 128, 4, (1, 2, 2), (0, 1, 1)), (2, 64, 13, 32, 32), True),
        ("ConvTranspose2d", (256, 128, 4, 2, 1), (128, 256, 8, 8), True),
        ("Conv2d", (256, 256, 3, 1, 1), (4, 256, 28, 28), True),
        ("Conv3d", (3, 8, 4, (1, 2, 2), (0, 1, 1)), (2, 3, 6, 8, 12), False),
        ("Conv2d", (3, 8, 4, 2, 1), (2, 3, 8, 12), False),
        ("Conv2d", (3, 8, 4, 2, 1), (2, 3, 9, 7), False),
        ("ConvTranspose2d", (8, 3, 4, 2, 1), (2, 8, 5, 6), False),
        ("Conv3d", (5, 8, (1, 4, 4), (1, 2, 2), (0, 1, 1)), (2, 5, 3, 8, 8), False),
        ("Conv3d", (5, 8, (4, 1, 1)), (2, 5, 7, 3, 4), False),
        ("ConvTranspose3d", (5, 8, (4, 1, 1), (2, 1, 1), (1, 0, 0)), (2, 5, 3, 2, 4), False),
        ("ConvTranspose3d", (5, 8, (1, 4, 4), (1, 2, 2), (0, 1, 1)), (2, 5, 3, 4, 4), False),
    ],
)
def test_each_route_is_torchs_own_layer_in_float32(kind, layer, shape, by_winograd, monkeypatch):
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *arguments: calls.append(1) or convolve(*arguments))
    fast, x = getattr(convolution, kind)(*layer), leaf(*shape, dtype=torch.float32)
    plain = getattr(nn, kind).forward(fast, x)
    assert_equivalent(fast(x), plain, [x, fast.weight, fast.bias], share=1e-4)
    assert bool(calls) == by_winograd


OPTIONS = [{"dilation": 2}, {"groups": 2}, {"bias": False}]
FORWARD_OPTIONS = [{"padding_mode": mode} for mode in ("reflect", "replicate", "circular")]
FORWARD_OPTIONS += [{"padding": padding, "stride": 1} for padding in ("same", "valid")]


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(
    ("kind", "option"),
    [("Conv", option) for option in OPTIONS + FORWARD_OPTIONS]
    + [("ConvTranspose", option) for option in [*OPTIONS, {"output_padding": 1}]],
    ids=str,
)
def test_each_of_torchs_options_gives_torchs_result(kind, option, dimensions):
    arguments = {"kernel_size": 3, "stride": 2, "padding": 1, "dtype": torch.float64} | option
    fast, plain = (getattr(source, f"{kind}{dimensions}d")(4, 6, **arguments) for source in (convolution, nn))
    plain.weight, plain.bias, x = fast.weight, fast.bias, leaf(2, 4, *[6] * dimensions)
    assert_equivalent(fast(x), plain(x), [x, fast.weight])


def test_an_output_size_and_an_input_without_a_batch_axis():
    fast, x = convolution.ConvTranspose2d(4, 3, 4, 2, 1), torch.randn(1, 4, 5, 5)
    assert fast(x, output_size=(11, 11)).shape == fast(x, (11, 11)).shape == (1, 3, 11, 11)
    torch.testing.assert_close(fast(x[0]), fast(x)[0])


LENGTH_KERNEL_STRIDE_PADDING = st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(1, 3), st.integers(0, 3))


@pytest.mark.parametrize("transposed", [False, True])
@settings(max_examples=150)
@given(shapes=st.lists(LENGTH_KERNEL_STRIDE_PADDING, min_size=2, max_size=3))
def test_any_kernel_stride_and_padding_gives_torchs_result_where_winograd_is_planned(shapes, transposed):
    assume(all((n - 1) * s - 2 * p + k > 0 if transposed else n + 2 * p >= k for n, k, s, p in shapes))
    lengths, kernel, stride, padding = zip(*shapes, strict=True)
    x, weight, plan = leaf(2, 2, *lengths), leaf(2, 2, *kernel), winograd.plan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "_cost", lambda axes, *_: -sum(axis.tile for axis in axes))
        patch.setattr(winograd, "plan", plan.__wrapped__)
        ours = convolution.convolve(x, weight, None, stride, padding, transposed)
    plain = PLAIN[len(shapes), transposed](x, weight, None, stride, padding)
    assume(plain.any())
    assert_equivalent(ours, plain, [x, weight])


@pytest.mark.parametrize("options", [{}, {"scale": 0.1}, {"is_causal": True}, {"attn_mask": torch.eye(5, 7) > 0}])
def test_quick_attention_is_torchs_own(options, monkeypatch):
    monkeypatch.setattr("mutoscope.nets.fast.attention.MOST_SCORES", 2 * 2 * 5 * 7)  # two samples at once
    inputs = [torch.randn(3, 2, tokens, 4, dtype=torch.bfloat16) for tokens in (5, 7, 7)]
    with QuickAttention():
        ours = F.scaled_dot_product_attention(*inputs, **options)
    torch.testing.assert_close(ours, F.scaled_dot_product_attention(*inputs, **options), rtol=0, atol=0.03)


@pytest.mark.parametrize("turned", [False, True])
def test_products_keep_every_digit_and_leave_torchs_settings_alone(turned):
    before = torch.backends.mkldnn.matmul.fp32_precision
    a, b = leaf(3, 128, 128, dtype=torch.float32), leaf(3, 128, 128, dtype=torch.float32)
    right = b.mT if turned else b
    assert_equivalent(matmul(a, right), (a.double() @ right.double()).float(), [a, b], share=2e-6)
    assert torch.backends.mkldnn.matmul.fp32_precision == before


@pytest.mark.parametrize(
    ("kind", "layer"),
    [
        ("Conv3d", ((1, 3, 3), 1, (0, 1, 1))),
        ("ConvTranspose3d", (1,)),
        ("ConvTranspose3d", ((4, 1, 1),)),
        ("ConvTranspose3d", ((4, 1, 1), (2, 1, 1), (1, 0, 0))),
        ("ConvTranspose3d", (1, 2)),
        ("ConvTranspose3d", (3, 1, 1)),
        ("Conv3d", (3, 1, 1)),
        ("Conv3d", (1, 1, 1)),
        ("Conv3d", ((1, 3, 3), 1, "same")),
        ("Conv3d", ((1, 2, 2), 1, 0, 2)),
    ],
)
def test_a_still_is_convolved_as_if_it_were_in_every_frame(kind, layer):
    conv, still, video = getattr(convolution, kind)(7, 6, *layer).double(), leaf(2, 3, 1, 4, 5), leaf(2, 4, 3, 4, 5)
    plain = getattr(nn, kind).forward(conv, torch.cat([still.repeat(1, 1, 3, 1, 1), video], 1))
    assert_equivalent(convolve_with_still(conv, still, video), plain, [still, video, conv.weight, conv.bias])


@pytest.mark.parametrize(("kind", "outputs_axis"), [("Conv3d", 0), ("ConvTranspose3d", 1)])
def test_spectral_norm_divides_by_the_largest_singular_value(kind, outputs_axis):
    conv = spectral_norm(getattr(convolution, kind)(5, 4, (2, 3, 3))).double()
    for _ in range(2000):
        _ = conv.weight
    raw = conv.parametrizations.weight.original
    largest = torch.linalg.matrix_norm(raw.movedim(outputs_axis, 0).flatten(1), 2)
    assert_equivalent(conv.weight, raw / largest, [raw], share=1e-6)


@pytest.mark.parametrize("dilation", [1, 2])
def test_a_training_pass_is_one_power_iteration(dilation):
    conv, reads = spectral_norm(convolution.Conv2d(4, 4, 3, dilation=dilation)), []
    conv.parametrizations.weight.register_forward_hook(lambda *_: reads.append(1))
    conv(torch.rand(1, 4, 6, 6))
    assert len(reads) == 1


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("at_once", [1, 10**9])
def test_winograd_in_parts_equals_plain_to_the_second_derivative(transposed, at_once, monkeypatch):
    monkeypatch.setattr("mutoscope.nets.fast.matmul.NUMBERS_AT_ONCE", at_once)
    x = torch.randn(5, *((3, 6, 6) if transposed else (2, 12, 12)), dtype=torch.float64, requires_grad=True)
    weight = torch.randn(3, 2, 4, 4, dtype=torch.float64, requires_grad=True)
    plain = (torch.conv_transpose2d if transposed else torch.conv2d)(x, weight, None, 2, 1)
    results = []
    for y in (winograd.convolve(x, weight, [winograd.Axis(12, 4, 2, 1, 3)] * 2, transposed), plain):
        first = torch.autograd.grad(y.square().sum(), (x, weight), create_graph=True)
        results.append([y, first, torch.autograd.grad(sum(grad.square().sum() for grad in first), (x, weight))])
    torch.testing.assert_close(*results)
