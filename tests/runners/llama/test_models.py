"""Where models come from."""

import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gguf
import pytest
import yaml

from orchestrator.engine.resume import rebuild_sweep
from orchestrator.runners.llama.fetch import fetch
from orchestrator.runners.llama.models import Model, Synthetic
from orchestrator.runners.llama.synthetic import write_once
from orchestrator.spec.origin import Origin
from tests.llama_support import QUICK, backend, build, run_llama
from tests.support import ROOT, by_arm, call_cli, read_json, run_cli, write_sweep

pytestmark = pytest.mark.usefixtures("model_cache")


def shipped(name, **changes):
    entry = yaml.safe_load((ROOT / "conf" / "models" / f"{name}.yaml").read_text())
    return Synthetic(**entry[name]["synthetic"] | changes)


def test_a_synthetic_model_has_the_real_ones_size_and_is_written_once():
    path = write_once(shipped("smollm2_135m", tokenizer=False))  # which is slow to read
    written = path.stat().st_mtime_ns
    tensors = gguf.GGUFReader(path).tensors
    assert sum(tensor.n_elements for tensor in tensors) == 134_515_008
    assert {tensor.tensor_type.name for tensor in tensors} == {"Q4_0", "F32"}
    assert write_once(shipped("smollm2_135m", tokenizer=False)).stat().st_mtime_ns == written


def test_llama_bench_loads_every_quantisation(capsys):
    kinds = Synthetic.model_fields["quantisation"].annotation.__args__
    models = {
        kind: {"synthetic": shipped("tiny", quantisation=kind).model_dump()} for kind in kinds
    }
    run_llama(capsys, {"a": backend()}, models=models)
    rows = read_json("run/result.json")["measurements"]
    assert {row["case"]["model"]: row["status"] for row in rows} == {
        f"{kind} (synthetic)": "ok" for kind in kinds
    }


@pytest.mark.parametrize("number", [5649, 9222])
def test_llama_bench_loads_experts_and_a_small_vocabulary(capsys, number):
    models = {"moe": shipped("tiny_moe"), "few": shipped("tiny", vocabulary=32)}
    entries = {name: {"synthetic": model.model_dump()} for name, model in models.items()}
    run_llama(capsys, {"a": backend(build(number))}, models=entries)
    assert [row["status"] for row in read_json("run/result.json")["measurements"]] == ["ok"] * 2
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(write_once(models["moe"])).tensors}
    assert list(tensors["blk.1.ffn_down_exps.weight"].shape) == [256, 128, 8]


def test_a_sweep_from_before_the_tokenizer_gets_its_own_model_back():
    manifest = read_json(ROOT / "tests/data/format-1/llama/manifest.json")
    sweep = rebuild_sweep(manifest["config"], Origin(launch_dir=Path.cwd()))
    facts = fetch("tiny", Model(**sweep.config.models["tiny"]), print)
    assert facts["ends_sha256"] == manifest["models"]["tiny"]["ends_sha256"]


def plan_with(capsys, model):
    return call_cli(capsys, "+sweep=llama", "models=[]", f"+models.m={model}", "dry_run=true")


def test_a_directory_gives_each_model_once(capsys):
    names = ["Qwen2.5-00001-of-00002.gguf", "Qwen2.5-00002-of-00002.gguf", "mmproj-f16.gguf"]
    for name in [*names, "a/m.gguf", "b/m.GGUF", "notes.txt"]:
        Path("models", name).parent.mkdir(exist_ok=True)
        Path("models", name).touch()
    _, out, _ = plan_with(capsys, "{path:models}")
    listed = [line.split()[0] for line in out.splitlines() if line.startswith("  model=")]
    assert listed[::2] == ["model=Qwen2.5", "model=a/m", "model=b/m"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("{path:modle.gguf}", "Did you mean 'model.gguf'?"),
        ("{path:big-00002-of-00003.gguf}", "big-00001-of-00003.gguf"),
        ("{path:empty}", "no GGUF model under"),
        ("{repo:a/b}", "`repo` and `file`"),
        ("{pth:x}", "'path'"),
    ],
)
def test_a_bad_model_exits_2(capsys, model, expected):
    Path("model.gguf").touch()
    Path("empty").mkdir()
    status, _, err = plan_with(capsys, model)
    assert status == 2
    assert expected in err


@pytest.fixture
def hub():
    """The hub's download protocol on loopback, serving one file."""
    content = write_once(shipped("tiny")).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            exists = self.path == "/owner/repo/resolve/main/tiny.gguf"
            self.send_response(200 if exists else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content) * exists))
            self.end_headers()
            return exists

        def do_GET(self):
            self.wfile.write(content * self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        own = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        yield own | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": "hf"}
        server.shutdown()


def test_a_model_from_the_hub_is_fetched_before_timing(hub):
    models = {"m": {"repo": "owner/repo", "file": "tiny.gguf"}}
    sweep = write_sweep(
        backends={"a": backend()}, models=models, shapes={"t": {"n_gen": 2}}, plan=QUICK
    )
    done = run_cli(*sweep, "hydra.run.dir=run", env=hub)
    assert done.returncode == 0, done.stdout + done.stderr
    assert by_arm("run")["a"].status == "ok"

    done = run_cli(*sweep, "models.m.file=other.gguf", "hydra.run.dir=other", env=hub)
    assert done.returncode == 2
    assert "models.m: cannot fetch other.gguf from owner/repo" in done.stderr
    assert not Path("other").exists()
