"""The mul_mat workload: ggml's formats, its cases, and shapes from a GGUF file."""

from pathlib import Path

import gguf
import numpy as np
import pytest
import yaml

from orchestrator.runners.kernel.worker.batching import launches_per_sample
from orchestrator.workloads.mul_mat.formats import FORMATS
from orchestrator.workloads.mul_mat.reference import MulMatCase, problem
from tests.support import ROOT, call_cli, read_json, scripted_sweep

GGML = {name: gguf.GGMLQuantizationType[name.upper()] for name in FORMATS}


def values(seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((6, 16, 32)) * rng.uniform(0.1, 2, (6, 16, 1))
    rows[0] = 0
    rows[1] = np.abs(rows[1])
    return rows.reshape(6, 512).astype(np.float32)


@pytest.mark.parametrize("name", FORMATS)
def test_weights_mean_to_gguf_what_they_mean_here(name):
    packed = FORMATS[name].quantise(values())
    assert (FORMATS[name].block_weights, FORMATS[name].block_bytes) == gguf.GGML_QUANT_SIZES[
        GGML[name]
    ]
    np.testing.assert_array_equal(
        FORMATS[name].dequantise(packed), gguf.dequantize(packed, GGML[name])
    )


@pytest.mark.parametrize(
    ("name", "most"), [("f32", 0), ("f16", 5e-4), ("q8_0", 0.008), ("q4_0", 0.11), ("q4_K", 0.1)]
)
def test_quantising_loses_what_the_format_must(name, most):
    given = values()
    back = gguf.dequantize(FORMATS[name].quantise(given), GGML[name])
    assert np.linalg.norm(back - given) <= most * np.linalg.norm(given)


def test_batches_broadcast_as_in_ggml():
    case = MulMatCase(type="q4_0", m=2, n=3, k=64, bs=2, nr=3)
    made = problem(np.random.default_rng(0), case, threads=2)
    weights = gguf.dequantize(made.inputs["weights"], GGML["q4_0"]).astype(np.float64)
    x, y = made.inputs["x"].reshape(6, 2, 64), made.expected.reshape(6, 2, 3)
    for index in range(6):
        np.testing.assert_allclose(y[index], x[index] @ weights[index // 3].T, rtol=1e-12)
    assert made.flops == 2 * 2 * 3 * 64 * 6


def test_the_weights_do_not_depend_on_the_threads_that_quantise_them():
    case = MulMatCase(type="q8_0", n=600, k=2048)
    one, four = (problem(np.random.default_rng(1), case, n).inputs["weights"] for n in (1, 4))
    np.testing.assert_array_equal(one, four)


def test_flops_or_bytes_set_the_launches_of_a_sample():
    assert launches_per_sample(2**22, 0, uses_gpu=False) == 8
    assert launches_per_sample(0, 2**21, uses_gpu=False) == 4
    assert launches_per_sample(2**22, 2**30, uses_gpu=False) == 1
    assert launches_per_sample(0, 0, uses_gpu=True) == 1


def test_a_type_whose_blocks_do_not_fit_is_unsupported(capsys):
    shape = ["shapes=[]", "+shapes.mine={n:64,k:96}", "grid.m=1", "grid.type=[q8_0,q4_K]"]
    quick = ["cache=warm", "plan.max_blocks=1", "plan.rounds=1", "plan.warmup=0"]
    own = ["plan.min_time_s=0", "tracking.enabled=false", "hydra.run.dir=run"]
    assert call_cli(capsys, "+sweep=mul_mat", *shape, *quick, *own)[0] == 0
    rows = read_json("run/result.json")["measurements"]
    assert [row["status"] for row in rows] == 2 * ["ok"] + 2 * ["unsupported"]
    assert "multiple of 256" in rows[-1]["cause"]


def test_each_arm_gets_a_second_on_each_case():
    plan = yaml.safe_load((ROOT / "conf/sweep/mul_mat.yaml").read_text())["plan"]
    fewest_blocks = scripted_sweep(plan=plan).config.plan.min_blocks
    assert fewest_blocks * 2 * plan["min_time_s"] >= 1


def write_model(path, shapes):
    writer = gguf.GGUFWriter(path, "llama")
    for name, shape in shapes.items():
        writer.add_tensor(name, np.zeros(shape, np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def dry_run(capsys, file):
    shape = ["shapes=[]", f"+shapes.model.gguf={file}", "grid.m=1", "grid.type=f16"]
    return call_cli(capsys, "+sweep=mul_mat", *shape, "dry_run=true")


def test_a_model_gives_the_distinct_shapes_of_its_matrices_in_all_shards(capsys):
    first = {"blk.0.up.weight": (96, 32), "blk.1.up.weight": (96, 32), "norm.weight": (32,)}
    write_model("m-00001-of-00002.gguf", first)
    write_model("m-00002-of-00002.gguf", {"blk.0.down_exps.weight": (4, 32, 96)})
    status, out, _ = dry_run(capsys, "m-00001-of-00002.gguf")
    assert status == 0
    assert "Cases: 2\n  type=f16 m=1 n=32 k=96 bs=1 nr=1\n  type=f16 m=1 n=96 k=32 " in out


@pytest.mark.parametrize("kept", [0, 3, 30, 200, None])
def test_a_file_that_is_no_whole_model_is_refused(capsys, kept):
    if kept is not None:
        write_model("m.gguf", {"a.weight": (96, 32)})
        Path("m.gguf").write_bytes(Path("m.gguf").read_bytes()[:kept])
    status, _, err = dry_run(capsys, "m.gguf")
    assert (status, err.startswith("error: shapes.model.gguf: ")) == (2, True)
