"""The rules that choose how a job runs."""

from dataclasses import replace

import numpy as np
import pytest
from jobs import job_of
from samples import config

import dlcli
from dlcli.config.schema import Runtime, Training
from dlcli.model.cost import Cost
from dlcli.training import cores
from dlcli.training.plan import CutText, Workload, make_plan

SMALL_CONV = Cost(layers=7, multiplies=2_500_000, weights=35_000, activations=40_000, convolutions=4)
LARGE_CONV = Cost(layers=50, multiplies=4_000_000_000, weights=25_000_000, activations=10_000_000, convolutions=50)
TINY_DENSE = Cost(layers=3, multiplies=6000, weights=6000, activations=140)
LSTM = Cost(layers=3, multiplies=2_000_000, weights=38_000, activations=4000, recurrent_steps=56)


def plan_for(cost, threads, batch=128, rows=50_000, epochs=10, **changes):
    work = Workload(
        "cpu", 1, rows, 1000, cost.weights, None, False, False, cost, cores.device_count(threads), lambda: True
    )
    training = Training(batch_size=batch, epochs=epochs)
    return make_plan(Runtime(), training, replace(work, **changes), "float32", "single", threads)


@pytest.mark.parametrize(
    ("threads", "shards"), [(1, []), (2, [64] * 2), (3, [43, 43, 42]), (16, [8] * 16), (64, [8] * 16)]
)
def test_a_convolutional_model_gets_a_shard_for_each_core_or_each_few(threads, shards):
    assert plan_for(SMALL_CONV, threads).shards == shards
    assert cores.device_count(threads) * cores.threads_each(threads) == threads


def test_shards_are_never_too_small_to_pay_nor_too_few_to_fill_the_machine():
    assert not plan_for(TINY_DENSE, 16).shards
    assert not plan_for(SMALL_CONV, 2, batch=16, rows=16).shards
    assert 1 < len(plan_for(SMALL_CONV, 64, batch=16).shards) < 16
    assert not plan_for(LARGE_CONV, 64, batch=8).shards


def test_a_short_run_gets_the_shards_that_its_extension_would():
    assert plan_for(SMALL_CONV, 2, rows=1000, epochs=1) == plan_for(SMALL_CONV, 2, rows=1000, epochs=100)


def test_shards_of_text_have_equal_work_and_few_lengths():
    counts = np.minimum(np.random.default_rng(0).lognormal(2.4, 0.6, 5000).astype(int) + 1, 56)
    plan = plan_for(LSTM, 2, batch=64, texts={"text": CutText(56, counts, True)})
    short, long = plan.shards
    assert short + long == 64 and short > 2 * long
    assert 2 <= len(plan.lengths["text"]) <= 6 and plan.lengths["text"][-1] == 56
    assert not plan_for(LSTM, 2, texts={"text": CutText(56, counts, False)}).lengths


@pytest.mark.usefixtures("table")
def test_xla_that_is_asked_for_is_used_or_refused():
    steps = {"type": "Reshape", "target_shape": [-1, 1]}
    assert (
        job_of(config(layers=[steps, {"type": "GRU", "units": 2}, "Head"], runtime={"compile": "xla"})).plan.compile
        == "xla"
    )
    with pytest.raises(dlcli.InputError, match=r"runtime\.compile.*one device"):
        job_of(config(runtime={"compile": "xla", "replicas": 2}))
    zoom = {"type": "Pipeline", "name": "augment", "layers": [{"type": "RandomZoom", "height_factor": 0.1}]}
    layers = [{"type": "Reshape", "target_shape": [-1, 1, 1]}, zoom, "Flatten", "Head"]
    with pytest.raises(dlcli.InputError, match=r"runtime\.compile.*the RandomZoom of 'augment'"):
        job_of(config(layers=layers, runtime={"compile": "xla"}))
