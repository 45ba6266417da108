"""Models as arms, with their memory and their divergence, on real builds."""

import shutil
from pathlib import Path

import pytest

from orchestrator.runners.llama.models import Synthetic
from orchestrator.runners.llama.perplexity import figures_after, lossy_arguments, other_arguments
from orchestrator.runners.llama.settings import LlamaSettings
from orchestrator.runners.llama.synthetic import write_once
from orchestrator.runners.llama.text_file import read_text
from tests.llama_support import TESTS, backend, build, call_cheaply, run_llama
from tests.support import by_arm, read_json, write_script

SHAPE = {"layers": 2, "embedding": 128, "feed_forward": 256, "heads": 2, "kv_heads": 2}
TEXT = "Many hands make light work, and a stitch in time saves nine.\n" * 12
QUALITY = {"text": "text.txt", "context": 64, "chunks": 2}


@pytest.fixture(autouse=True)
def files(model_cache, monkeypatch):
    """The divergences are cached apart, so that no test finds another's."""
    Path("gguf").mkdir()
    for name in ("f16", "q8_0", "q4_0"):
        model = Synthetic(**SHAPE, vocabulary=512, quantisation=name)
        shutil.copy(write_once(model), f"gguf/{name}.gguf")
    shutil.copy(write_once(Synthetic(**SHAPE, vocabulary=640)), "other.gguf")
    Path("text.txt").write_text(TEXT)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))


def perplexity_runs(run="run"):
    """Without the repeats, since llama-perplexity now and then loses its last lines."""
    return len({path.read_text() for path in Path(run, "logs").glob("quality-*.argv.txt")})


def with_perplexity(script):
    """A build whose llama-perplexity is this script, in which $REAL is the real one."""
    real = Path(build(9222))
    head = f'REAL={real.with_name("llama-perplexity")}\n[ "$1" = --help ] && exec $REAL --help'
    write_script("bin/llama-perplexity", f"{head}\n{script}")
    return backend(write_script("bin/llama-bench", f'exec {real} "$@"'))


def test_a_directory_of_quantisations_gets_speed_memory_and_divergence(capsys, plots):
    options = {"models": {}, "vary": {"model": "gguf"}, "quality": QUALITY, "shapes": TESTS}
    status, out, err = run_llama(capsys, {"a": backend()}, reports=True, **options)
    assert status == 0, err
    result = read_json("run/result.json")
    rows = {row["label"]: row for row in result["measurements"] if row["case"] == {"test": "pp8"}}
    assert [*rows] == ["f16", "q8_0", "q4_0"] == [row["model"] for row in rows.values()]
    assert {row["baseline"] for row in result["comparisons"]} == {"a:model=f16"}
    for label, row in rows.items():
        size = Path(f"gguf/{label}.gguf").stat().st_size
        assert row["model_buffer_bytes"] == pytest.approx(size, rel=0.1)
        parts = (row[f"{part}_buffer_bytes"] for part in ("model", "kv", "compute"))
        assert row["buffer_bytes"] == sum(parts) < row["peak_memory_bytes"]
        assert 0 < row["load_seconds"] < 60
        assert row["quality_reference"] == "f16"
    assert 0 == rows["f16"]["kl_divergence"] < rows["q4_0"]["kl_divergence"]
    assert rows["q4_0"]["kl_tokens"] == 2 * 31
    assert "For the best quality" in out
    page = Path("run/report.html").read_text()
    assert all(f"Speed against {axis} · tg4" in page for axis in ("memory", "divergence"))
    assert perplexity_runs() == 3
    assert [path.suffix for path in Path("cache/orchestrator/divergence").iterdir()] == [
        ".json"
    ] * 2

    Path("text.txt").write_text(TEXT, encoding="utf-16", newline="\r\n")
    run_llama(capsys, {"a": backend()}, "hydra.run.dir=again", "only=pp", **options)
    assert perplexity_runs("again") == 0
    assert by_arm("again")["a:model=q4_0"].kl_divergence == rows["q4_0"]["kl_divergence"]


@pytest.mark.parametrize("number", [5649, 9222])
def test_a_quantised_cache_is_lossy_and_more_threads_are_not(capsys, number):
    own = backend(build(number), flash_attn="on")
    backends = {"a": own, "t": own | {"threads": 2}, "v": own | {"extra_args": "-ctv q4_0"}}
    backends |= {"same": own | {"type_v": "q4_0"}}
    run_llama(capsys, backends, models={"m": {"path": "gguf/f16.gguf"}}, quality=QUALITY)
    rows = by_arm("run")
    assert rows["a"].kl_divergence == rows["t"].kl_divergence == 0 < rows["v"].kl_divergence
    assert rows["v"].kl_divergence == rows["same"].kl_divergence
    assert rows["v"].kv_buffer_bytes < rows["a"].kv_buffer_bytes
    assert perplexity_runs() == 2


def test_a_cache_that_the_environment_quantises_otherwise_has_its_own_divergence(capsys):
    lossy = backend(flash_attn="on", type_v="q4_0")
    plain = lossy | {"env": {"LLAMA_ATTN_ROT_DISABLE": "1"}}
    backends = {"a": backend(), "rotated": lossy, "plain": plain}
    run_llama(capsys, backends, models={"m": {"path": "gguf/f16.gguf"}}, quality=QUALITY)
    rows = by_arm("run")
    assert 0 < rows["rotated"].kl_divergence != rows["plain"].kl_divergence


def test_a_reference_need_not_be_timed_and_another_vocabulary_gives_no_figure(capsys):
    backends = {"a": backend(model="gguf/q4_0.gguf"), "b": backend(model="other.gguf")}
    quality = QUALITY | {"reference": "gguf/f16.gguf"}
    status, out, _ = run_llama(capsys, backends, models={}, quality=quality)
    rows = by_arm("run")
    assert (status, rows["a"].quality_reference, rows["b"].status) == (0, "f16", "ok")
    assert rows["a"].kl_divergence > 0
    assert "kl_divergence" not in rows["b"].figures
    assert "its vocabulary is not that of the reference" in " ".join(out.split())


def test_cut_output_is_asked_for_again_and_a_poor_baseline_gives_no_advice(capsys):
    lossy = '[ -e cut ] && exec $REAL "$@"; touch cut; $REAL "$@" | head -n 4'
    own = with_perplexity(f'case "$*" in *--chunks*) exec $REAL "$@";; esac\n{lossy}')
    vary = {"model": ["gguf/q4_0.gguf", "gguf/f16.gguf"]}
    _, out, _ = run_llama(capsys, {"a": own}, models={}, vary=vary, quality=QUALITY)
    assert by_arm("run")["a:model=f16"].kl_divergence > 0
    assert Path("conf/cut").exists()
    assert "make the most precise arm the baseline" in out


def test_logits_that_are_not_whole_are_not_used(capsys):
    own = with_perplexity('$REAL "$@"; for last; do :; done; truncate -s -2 "$last"')
    _, out, _ = run_llama(capsys, {"a": own}, models={}, vary={"model": "gguf"}, quality=QUALITY)
    assert "is that disk full?" in " ".join(out.split())
    assert "kl_divergence" not in by_arm("run")["a:model=q4_0"].figures
    assert perplexity_runs() == 1


def test_resume_keeps_the_divergence_and_refuses_a_changed_text_or_model(capsys):
    options = {"models": {}, "vary": {"model": ["gguf/q8_0.gguf", "gguf/q4_0.gguf"]}}
    run_llama(capsys, {"a": backend()}, plan={"max_blocks": 2}, quality=QUALITY, **options)
    before = by_arm("run")["a:model=q4_0"].kl_divergence
    journal = Path("run/jobs.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    for file in map(Path, ("text.txt", "gguf/q4_0.gguf")):
        content = file.read_bytes()
        file.write_bytes(content + b" ")
        status, _, err = call_cheaply(capsys, "resume", "run")
        assert (status, "cannot resume" in err) == (2, True)
        file.write_bytes(content)
    assert call_cheaply(capsys, "resume", "run")[0] == 0
    row = by_arm("run")["a:model=q4_0"]
    assert (row.kl_divergence, row.blocks) == (before, 2)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("+vary.model=[tiny,tinny]", "Did you mean 'tiny'"),
        ("+backends.a.model=gguf", "that is 3 models"),
        ("+backends.b={runner:llama_bench,model:tiny}", "backends.a.model: this key is required"),
        ("+grid.model=[tiny]", "grid.model"),
        ("quality.text=none.txt", "there is no file none.txt"),
        ("quality.text=blank.txt", "is empty"),
        ("quality.text=other.gguf", "not plain text"),
        ("quality.text=text.txt quality.context=2048 +vary.model=gguf", "fewer than 4,096 tokens"),
        ("quality.reference=tiny", "needs quality.text"),
        ("plan.metrics=[kl_divergence]", "needs no verdict"),
    ],
)
def test_mistakes_are_named_before_anything_is_timed(capsys, overrides, expected):
    Path("blank.txt").write_text(" \n", encoding="utf-16")
    status, _, err = run_llama(capsys, {"a": backend()}, *overrides.split())
    assert (status, expected in " ".join(err.split())) == (2, True), err
    assert not list(Path("run").glob("logs/*.command.txt"))


def test_labels_say_which_models_are_synthetic_and_keep_namesakes_apart(capsys):
    shutil.copytree("gguf", "new")
    vary = {"model": ["tiny", "gguf/f16.gguf", "new/f16.gguf"]}
    run_llama(capsys, {"a": backend()}, vary=vary)
    assert [row.label for row in by_arm("run").values()] == ["tiny (synthetic)", "f16", "new/f16"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_reads_the_same_however_it_was_saved(encoding):
    Path("t").write_text("é\n" * 10_000, encoding=encoding, newline="\r\n")
    assert read_text(Path("t"), "key", 8192) == "é\n" * 4096


def test_llama_benchs_lists_are_respelt_for_llama_perplexity():
    settings = LlamaSettings(n_gpu_layers=0, type_k="q8_0", extra_args="-ts 1/2 -nkvo 1 -ctv q4_0")
    assert " ".join(lossy_arguments(settings)) == "--cache-type-k q8_0 --cache-type-v q4_0"
    words = other_arguments(settings, "--device <a,b>\n--flash-attn [on|off|auto]")
    assert " ".join(words) == "-ngl 0 --device none -ts 1,2 --flash-attn on"


def test_only_a_whole_row_of_numbers_is_read():
    row = "  12  65.3 ±  17.0  0.08904 ±  0.07  -0.00001 ±  0.016  8.4 ±  1.2 %  68.5 ±  4.1 %\n"
    assert figures_after(12, row) == {
        "kl_divergence": 0,
        "kl_divergence_error": 0.016,
        "perplexity_ratio": 1.09312,
        "same_top_token_pct": 68.5,
    }
    broken = [(1, row), (2, row), (12, row[:-4]), (12, row.replace("-0.00001", "nan"))]
    assert [figures_after(*each) for each in broken] == [None] * 4
