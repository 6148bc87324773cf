"""The compiled arithmetic and the recorded forward pass, against torch."""

import threading

import pytest
import torch
from torch import nn
from torch.nn import functional

from oddlink.detectors.neural.attention import attend, attend_by_torch, hiding
from oddlink.detectors.neural.plan import Plan
from oddlink.detectors.neural.threads import in_threads


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def replayed(forward, values):
    """What a plan gives for these values, when it was recorded on others."""
    buffer = torch.randn(values.shape)
    plan = Plan(lambda: forward(buffer), [buffer], [])
    buffer.copy_(values)
    return plan()


@pytest.mark.parametrize("width", [1, 7, 8, 9, 16, 17, 50])
def test_a_row_of_a_linear_layer_is_torchs_and_has_the_same_bits_among_any_number_of_rows(width):
    layer, values = nn.Linear(11, width).requires_grad_(False), torch.randn(13, 11)
    found = replayed(layer, values)
    torch.testing.assert_close(found, layer(values))
    for start in range(1, 13):
        assert torch.equal(replayed(layer, values[start:]), found[start:])


@pytest.mark.parametrize("activation", [functional.gelu, torch.sigmoid])
def test_an_activation_is_torchs_over_the_whole_range(activation):
    values = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-1e30, -200, 200, 1e30])])
    torch.testing.assert_close(replayed(activation, values), activation(values.double()).float(), rtol=1e-6, atol=1e-6)


def test_the_cosine_is_torchs_over_a_few_turns():
    angles = torch.linspace(-13, 13, 4001)
    torch.testing.assert_close(replayed(torch.cos, angles), angles.cos(), rtol=0, atol=2e-6)


@pytest.mark.parametrize("width", [1, 8, 20, 50])
def test_layer_norm_is_torchs_on_transposed_values_far_from_zero(width):
    layer, values = nn.LayerNorm(width).requires_grad_(False), 30 + torch.randn(3, width, 15)
    layer.weight.normal_(), layer.bias.normal_()
    torch.testing.assert_close(replayed(lambda x: layer(x.mT), values), layer(values.mT), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("queries", "keys", "width", "heads"), [(21, 21, 50, 2), (1, 21, 50, 2), (36, 9, 56, 8)])
def test_attention_and_its_gradients_are_torchs(queries, keys, width, heads):
    learned = torch.randn(3, queries, width, requires_grad=True), torch.randn(3, keys, 2 * width, requires_grad=True)
    hidden = hiding(torch.arange(keys) < torch.tensor([[1], [5], [keys]]))
    found, expected = (each(*learned, hidden, heads) for each in (attend, attend_by_torch))
    torch.testing.assert_close(found, expected)
    direction = torch.randn(found.shape)
    torch.testing.assert_close(*(torch.autograd.grad(output, learned, direction) for output in (found, expected)))


def test_a_plan_keeps_a_value_that_is_read_later_through_a_view():
    def forward(values):
        kept = (values + 1)[1:]
        for _ in range(3):
            values = (values * 2).relu_().flip(0)
        return torch.cat([kept, values])

    values = torch.randn(4, 3)
    assert torch.equal(replayed(forward, values), forward(values))


@pytest.mark.parametrize(
    "forward", [lambda x: x if x.sum() > 0 else -x, lambda x: torch.zeros(3).add_(x), lambda x: x.sort()[0]]
)
def test_what_a_plan_cannot_repeat_is_refused(forward):
    with pytest.raises(TypeError, match="cannot be served"):
        replayed(forward, torch.randn(3))


def test_parts_run_side_by_side_each_on_one_core_and_torchs_setting_is_put_back():
    meeting, before = threading.Barrier(2, timeout=30), torch.get_num_threads()

    def work(part):
        meeting.wait()
        return part, torch.get_num_threads()

    torch.set_num_threads(3)
    try:
        assert in_threads(work, 2) == [(0, 1), (1, 1)]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_an_error_in_any_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda part: 1 / (part - 1), 3)
