"""What PyTorch's devices do otherwise for a large net changes none of its losses."""

import json

import conform
import pytest
import reference
from derby_torch.buckets import LEAST_BUCKET_VALUES, bucket_ranges

# Enough arithmetic for cuDNN's search, and enough weights for two buckets.
LAYERS = [
    {"type": "conv2d", "channels": 64, "kernel": 3, "padding": 1},
    {"type": "tanh"},
    {"type": "conv2d", "channels": 48, "kernel": 3, "padding": 1, "bias": False},
    {"type": "batch_norm"},
    {"type": "avg_pool", "size": 2},
    {"type": "flatten"},
    {"type": "linear", "units": 224},
    {"type": "tanh"},
    {"type": "linear", "units": 10},
]


def train(host, device):
    optimizer = {"type": "sgd", "lr": 0.01, "momentum": 0.9}
    data = {"train_limit": 11, "test_limit": 2}
    path = host.spec("softmax", layers=LAYERS, optimizer=optimizer, data=data, batch_size=4, epochs=1)
    run = host.train(path, device)
    assert run.status == 0, run
    assert list(conform.problems(run.events, reference.train(json.loads(path.read_text())), 5e-5)) == []
    return run.one("started")


def test_buckets_go_from_the_last_layers_to_the_first():
    half = LEAST_BUCKET_VALUES // 2
    assert bucket_ranges([5, half, half, 3 * half, 7]) == [range(3, 5), range(1, 3), range(1)]
    assert bucket_ranges([5, 7]) == [range(2)]


def test_one_card_uses_channels_last_and_searches_before_it_captures(host):
    assert "CUDA graph, channels last, cuDNN's search" in train(host.with_nvidia(), "cuda:0")["device"]["detail"]
    assert {entry for entry in host.journal() if "search" in entry} == {"search, channels last"}


@pytest.mark.thorough
def test_a_small_net_is_not_searched_for(host):
    assert host.with_nvidia().train("lenet", "cuda:0").status == 0
    assert not any("search" in entry for entry in host.journal())


@pytest.mark.parametrize("device", ["torch-cpu:0+1", "cuda:0+1"])
def test_a_groups_sums_overlap_the_backward_pass(host, device):
    started = train(host.with_nvidia() if "cuda" in device else host, device)
    assert any("2 buckets during the backward pass" in each["stage"] for each in started["placement"])
    assert ("sum during backward" in host.journal()) == ("cuda" in device)
