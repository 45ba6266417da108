"""Secrets stay out of what is stored, and come back for a resume."""

import base64
import json
import os
import shlex
import string
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.redaction import Redactor, restore
from orchestrator.secret_spellings import MARKER
from tests.support import call_cli, run_cli, start_cli, wait_until, write_sweep

ONCE = ["plan.max_blocks=1", "plan.min_time_s=0", "plan.warmup=0", "hydra.run.dir=run"]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)
# Both ends are marked, so that half a secret shows.
TOKENS = st.text(string.ascii_letters + string.digits + "-_.+=", max_size=40).map("Zq7{}9xJ".format)
PASSWORDS = st.text(""" ab1'"\\&,;:=@/()[]{}*!#é""", max_size=12).map("Zq7{}9xJ".format)
TAKE_A_PASSWORD = [
    ["--password", "%s"],
    ["--db-password=%s"],
    ["--clientSecret=%s"],
    ["-passphrase", "%s"],
    ["-u", "me@example.invalid:%s"],
    ["--user=me:%s"],
    ["-H", "X-Api-Key:%s"],
    ["--header", "Authorization: Basic %s"],
    ["-e", "MYSQL_PWD=%s"],
]
TAKE_A_TOKEN = [
    ["-d", '{"access_token": "%s"}'],
    ["-d", "{'apiKey':'%s'}"],
    ["-H", "authorization: token %s"],
    ["-H", "Cookie: %s"],
    ["https://me:%s@example.invalid/"],
    ["https://example.invalid/?n=1&key=%s&m=2"],
    ["Server=x;Password=%s;User=me"],
    ["-ume:%s"],
    ["mysql", "-p%s"],
    ["sshpass", "-p", "%s"],
    ["-sSu", "me:%s"],
    ["http", "-a", "me:%s"],
    ["-passin", "pass:%s"],
]
TAKE_A_LONG_TOKEN = [
    ["--key", "%s"],
    ["--secret-id=%s"],
    ["-d", "user=me&pass=%s"],
    ["-d", '{"tokens": ["%s"]}'],
    ["-d", "<password>%s</password>"],
    ["config", "set", "token", "%s"],
    ["env", "SITE_KEY=%s"],
]
FORMS = [list, shlex.join, lambda words: ["sh", "-c", shlex.join(words)]]


@SEEDED
@given(
    st.tuples(st.sampled_from(TAKE_A_PASSWORD), PASSWORDS)
    | st.tuples(st.sampled_from(TAKE_A_PASSWORD + TAKE_A_TOKEN), TOKENS)
    | st.tuples(st.sampled_from(TAKE_A_LONG_TOKEN), TOKENS.map("{}00mmww".format)),
    st.sampled_from(FORMS),
)
def test_a_secret_is_removed_whole_and_comes_back(spelt, form):
    spelling, secret = spelt
    config = {"argv": form(["fetch", *(w.replace("%s", secret) for w in spelling), "--last"])}
    redactor = Redactor(config)
    stored = redactor.tree(config)
    text = json.dumps(stored)
    assert ["Zq7" in text, "9xJ" in text, "fetch" in text, "--last" in text] == [0, 0, 1, 1]
    assert secret not in redactor.text(f"it printed {secret}.")
    assert redactor.tree(stored) == stored
    marked = ((MARKER.fullmatch(redactor.text(value)), value) for value in redactor.secrets)
    variables = {marker[1]: value for marker, value in marked if marker}
    with patch.dict(os.environ, variables):
        assert restore(stored) == config
        assert Redactor(config).tree(config) == stored


@SEEDED
@given(TOKENS, st.integers(4, 46))
def test_no_piece_is_left_where_output_was_cut(token, length):
    redactor = Redactor({"env": {"API_TOKEN": token}})
    start, end = token[:length], token[-length:]
    cut = {"cause": f"its last line is '{end} and'", "excerpt": f"{end} and\nthen {start}\nlast"}
    text = json.dumps(redactor.tree(cut))
    assert ["Zq7" in text, "9xJ" in text, "then" in text] == [0, 0, 1]


@SEEDED
@given(PASSWORDS, st.text("abc", max_size=5))
def test_an_encoded_secret_is_removed_from_output(password, user):
    redactor = Redactor({"env": {"DB_PASSWORD": password}})
    basic = base64.b64encode(f"{user}:{password}".encode()).decode()
    assert len(redactor.output(basic)) <= len(user) * 4 / 3 + 10
    for printed in (quote(password, safe=""), json.dumps(password)):
        assert "Zq7" not in redactor.output(printed)


@pytest.mark.parametrize("name", ["SITE_KEY", "MY_PASS", "SECRET_KEY_BASE", "API_TOKEN_2"])
def test_a_doubtful_name_hides_only_what_looks_random(name):
    config = [{"env": {name: value}} for value in ("x81kq0Zp44mw", "elapsed_time", "/etc/ssl3/key")]
    assert Redactor(config).tree(config) == [{"env": {name: f"<secret:{name}>"}}, *config[1:]]


@pytest.mark.parametrize("values", [("first-value", "second-value"), ("one", "two")])
def test_two_values_of_one_variable_are_told_apart(values, monkeypatch):
    config = [{"env": {"API_TOKEN": value}} for value in values]
    stored = Redactor(config).tree(config)
    monkeypatch.setenv("API_TOKEN", values[0])
    monkeypatch.setenv("ORCHESTRATOR_SECRET_1", values[1])
    assert restore(stored) == config != stored


def test_commands_in_a_file_that_differ_only_in_a_secret_stay_apart(capsys):
    runs = [{"command": f"get --token hunter2{n}", "mean": n, "times": [n, n]} for n in (1, 2)]
    Path("hyperfine.json").write_text(json.dumps({"results": runs}))
    out = call_cli(capsys, "report", "hyperfine.json", "--format", "json")[1]
    values = {row["arm"]: row["value"] for row in json.loads(out)["measurements"]}
    assert (list(values.values()), "hunter" in out) == ([1, 2], False)


def test_no_secret_is_stored_and_resume_asks_for_it(capsys):
    secrets = ["inherited-s3cret", "inline-s3cret", "flag-s3cret", "url-s3cret", "typed-s3cret"]
    leak = 'echo "$SITE_TOKEN $DB_PASSWORD $MY_API_KEY $0 $@" | tee seen >&2; [ -e works ]'
    argv = ["sh", "-c", leak, "--api-key", "flag-s3cret", "https://me:url-s3cret@127.0.0.1"]
    backends = {"a": {"runner": "command", "argv": argv, "env": {"DB_PASSWORD": "inline-s3cret"}}}
    environment = os.environ | {"SITE_TOKEN": "inherited-s3cret"}
    typed = "+backends.a.env.MY_API_KEY=typed-s3cret"
    run_cli(*write_sweep(backends=backends), *ONCE, typed, "tracking.enabled=true", env=environment)
    assert all(secret in Path("conf/seen").read_text() for secret in secrets)
    stored = [path for top in ("run", "outputs") for path in Path(top).rglob("*") if path.is_file()]
    assert Path("outputs/mlflow.db") in stored
    assert [path for path in stored if b"s3cret" in path.read_bytes()] == []

    status, _, err = call_cli(capsys, "resume", "run", "--retry-failed")
    assert status == 2
    assert "Set ORCHESTRATOR_SECRET_1" in err
    given = {"DB_PASSWORD": secrets[1], "MY_API_KEY": secrets[4]}
    given |= {"ORCHESTRATOR_SECRET_1": secrets[2], "ORCHESTRATOR_SECRET_2": secrets[3]}
    first = Path("conf/seen").read_text()
    Path("conf/seen").rename("conf/works")
    assert run_cli("resume", "run", "--retry-failed", env=environment | given).returncode == 0
    assert Path("conf/seen").read_text() == first


@pytest.mark.parametrize(
    "text",
    [
        "--max-tokens 1000000",
        "TOKENIZERS_PARALLELISM=falsey",
        "SCORE_TOKEN_TILE=1048576",
        "--token $TOKEN_FILE",
        "--token {placeholder}",
        "--no-token --verbose",
        "--token-file some/where --author somebody --sort-key elapsed",
        "opt --pass backward --llvm-pass loop-unroll --bypass everything",
        "sort -u https://example.invalid/list",
        "mysql -P3306000 -p database",
        "--token $my_token --key server2024.pem --token-file secrets2/file --monkey banana123",
        "-DKEY_TYPE=uint32_t -DTOKEN_TYPE=uint32_t --tokenizer llama3-8b --key aes128gcm",
    ],
)
def test_what_only_looks_like_a_secret_is_kept(text):
    assert Redactor([text]).text(text) == text


def test_a_secret_is_out_of_the_log_before_the_job_ends():
    halves = "printf 'key: inherited-' >&2; sleep 0.1; printf 's3cret %40s' . >&2; sleep 671.5"
    environment = os.environ | {"SITE_TOKEN": "inherited-s3cret"}
    process = start_cli("ab", "--shell", halves, *ONCE, env=environment)
    wait_until(lambda: any(log.stat().st_size > 30 for log in Path("run/logs").glob("*")))
    process.kill()
    process.communicate()
    [log] = Path("run/logs").iterdir()
    assert log.read_text().startswith("key: **************** ")


@pytest.mark.parametrize(
    "text",
    [
        "PGPASSWORD=hunter22 psql",
        "API_TOKEN=hunt run",
        "curl -u me:hunter22 x",
        'curl -d "{\\"token\\": \\"hunter22\\"}" x',
        "login --password=two\\ hunters",
        "login --password='$hunter22x'",
        "call sk-hunter22hunter22hunter22",
        "curl -H 'X-Api-Key: hunter22' x",
        "a_" * 5000 + "b --hf-token hunter22",
    ],
    ids=lambda text: text[:12],
)
def test_secrets_are_found_in_a_command_line(text):
    assert "hunt" not in Redactor([text]).text(text)


def swept(capsys, **config):
    backends = {"a": {"runner": "command", "argv": ["echo", "{token}"]}}
    return call_cli(capsys, *write_sweep(backends=backends, **config), *ONCE)


@pytest.mark.parametrize(
    "config",
    [
        {"grid": {"token": ["none", "hunter22x"]}},
        {"vary": {"token": ["none", "hunter22x"]}},
        {"shapes": {"one": {"token": "hunter22x"}}},
        {"grid": {"token": ["https://me:hunter22x@example.invalid/"]}},
        {"grid": {"token": ["X-Mine: ${oc.env:SITE_TOKEN}"]}},
    ],
)
def test_a_secret_that_names_a_case_or_an_arm_is_warned_of(capsys, monkeypatch, config):
    monkeypatch.setenv("SITE_TOKEN", "hunter33y")
    status, _, err = swept(capsys, **config)
    assert (status, "'token' looks like a secret" in err) == (0, True)


def test_a_plain_word_may_be_a_setting_and_a_password(capsys, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    grid = {"token": ["kerberos", "$MY_TOKEN_2", "postgres"]}
    status, _, err = swept(capsys, grid=grid)
    assert (status, "secret" in err) == (0, False)
