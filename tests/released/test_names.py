"""Every name that the release offered is still there. Names may be added, and never removed."""

from signal import SIGINT, SIGTERM

import pytest

from tests.llama_support import build
from tests.released import project, surface
from tests.support import call_cli, processes_running, read_json, start_cli, wait_until

RELEASED = read_json(project.DATA / "names.json")


@pytest.fixture
def cli(capsys):
    project.unpack()

    def call(*words):
        try:
            return call_cli(capsys, *words)
        except SystemExit as stop:  # argparse's way, as after --help
            return stop.code, *capsys.readouterr()

    return call


def lost(released, now):
    assert released
    missing = {key: set(names) - now.get(key, set()) for key, names in released.items()}
    return {key: names for key, names in missing.items() if names or key not in now}


@pytest.mark.parametrize("probe", surface.NAMES)
def test_what_was_released_is_still_there(cli, probe):
    assert lost(RELEASED[probe.__name__], probe(cli)) == {}


def test_no_python_function_needs_a_new_argument():
    for name, parameters in surface.python_names(None).items():
        added = parameters - set(RELEASED["python_names"].get(name, parameters))
        assert [each for each in added if not any(s in each for s in ("=", "*", "is a"))] == []


@pytest.mark.parametrize(
    "words",
    [
        "+sweep=every_command_key",
        "+sweep=every_kernel_key",
        "+sweep=every_llama_key plan.tests_per_process=all plan=sequential",
        "+sweep=commands plan=random sort=time gate=strict plan.precision=0.01 plan.budget_s=null",
        "+sweep=kernels plan=bracket cache=cold plan.launches=auto plan.warmup=auto skip=wrong",
    ],
)
def test_the_settings_of_backends_and_models_are_still_accepted(cli, words):
    surface.output_of(cli, "-cd", ".", *words.split(), "dry_run=true")


@pytest.mark.parametrize(
    ("sweep", "backend", "values"),
    [
        ("gemv", "opencl_tuned", "UNROLL PREFETCH_BYTES PORTABLE"),
        ("gemv", "opencl_int8", "STREAMS PORTABLE"),
        ("mul_mat", "mul_mat_opencl", "PREFETCH_BYTES PORTABLE"),
        ("decode_attention", "attention_opencl", "PREFETCH_BYTES STREAMS RUN_TOKENS PORTABLE"),
    ],
)
def test_the_shipped_kernels_keep_their_tuning_values(cli, sweep, backend, values):
    vary = [f"+vary.{name}=[1,2]" for name in values.split()]
    words = [f"+sweep={sweep}", f"backends=[{backend}]", "baseline=null", *vary, "dry_run=true"]
    surface.output_of(cli, *words)


@pytest.mark.usefixtures("model_cache")
@pytest.mark.parametrize("name", project.SWEEPS)
def test_a_new_run_stores_every_key_that_the_release_stored(cli, name):
    if name == "llama":
        build(5649), build(9222)
    surface.output_of(cli, *project.sweep_words(name, name), "tracking.enabled=false")
    if name == "commands":
        surface.output_of(cli, "resume", name, "--retry-failed")
    assert lost(RELEASED[f"stored_keys of {name}"], surface.stored_keys(name)) == {}


@pytest.mark.parametrize(("number", "status"), [(SIGINT, 130), (SIGTERM, 143)])
def test_the_exit_status_of_a_signal(number, status):
    process = start_cli("ab", "sleep 691.5", "tracking.enabled=false")
    wait_until(lambda: processes_running("sleep 691.5"))
    process.send_signal(number)
    process.communicate()
    assert process.returncode == status
