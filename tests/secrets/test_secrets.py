"""Secrets are replaced before anything is stored or sent. The keys here are made up, and are joined from parts."""

import json
from pathlib import Path

import logs
import pytest
from builders import PROMPT, solve_once, write_json, write_log, write_task
from logs import sh, write_lines

from replay import api
from replay.core import atif
from replay.importers import read_log
from replay.secrets.finding import placeholder, redact

RANDOM = "Zq8Lm2Xv7Rt4Kp9Wc3Hb6Nd1Fg5Js0YaUe2Q"
TOKEN, PASSWORD = "ghp" + f"_{RANDOM}", "c0rrect-h0rse"


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("git clone https://{}@example.test/r", TOKEN),
        ('{{"note": "line\\n{}"}}', "sk-" + f"ant-api03-{RANDOM}"),
        ("use {}.", "sk-" + f"proj-{RANDOM}_x-y"),
        ("{}", "AKIA" + RANDOM[:16].upper()),
        ("{}", "hf" + f"_{RANDOM}"),
        ("{}", "xoxb" + f"-1234567890-1234567890-{RANDOM}"),
        ("{}", "eyJ" + f"hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}"),
        ("-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n-----END", f"MIIE{RANDOM}+/=="),
        ("aws_secret_access_key = {}", f"{RANDOM}/+Ab"),
        ("export DB_PASSWORD={}", "onlyletters"),
        ("PGPASSWORD='{}' psql", PASSWORD),
        ('{{"apiKey": "{}"}}', RANDOM),
        ("password: {}", PASSWORD),
        ("tool --password {} x", PASSWORD),
        ("postgres://app:{}@db/x", "onlyletters"),
        ("curl -H 'Authorization: Bearer {}' x", RANDOM),
        ("curl -s -u admin:{} x", PASSWORD),
        ("{}\n-----END RSA PRIVATE" + " KEY-----", f"MIIE{RANDOM}+/=="),
        ('DB_PASSWORD   = "{}"', PASSWORD),
        ('password: str = "{}"', PASSWORD),
        ('SMTP_PASSWORD="{}"', "correct horse staple"),
        ("DB_PASSWORD='{}'", "$3cretPw"),
        ("DB_PASSWORD={}", "12345678"),
        ("PASS={}", RANDOM),
        ("API_TOKEN={}", "qzkvmwxhtbrjdnps"),
        ("SECRET_KEY_BASE={}", "9fceb02d0ae598e95dc970b74767f193"),
        ("AWS_SECRET_ACCESS_KEY={}", f"/{RANDOM}"),
        ("API_\x1b[01;31m\x1b[KTOKEN\x1b[m\x1b[K={}", RANDOM),
        ("postgres://app:{}@db/x", "p@ss-w0rd"),
        ("https://{}@example.test/r", RANDOM),
        ("mysql -u root -p{} shop", PASSWORD),
        ("sshpass -p '{}' ssh a", PASSWORD),
        ("CREATE USER a WITH PASSWORD '{}';", PASSWORD),
        ("machine example.test login a password {}", PASSWORD),
        ("Cookie: session={}", RANDOM),
    ],
)
def test_a_secret_becomes_its_placeholder_and_stays_that(form, secret):
    hidden = form.format(placeholder(secret))
    assert redact(form.format(secret)) == redact(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]; token = get_token(); api_key=os.environ["KEY"]',
        "export API_KEY=$OTHER_KEY PASSWORD=${PASSWORD:-} TOKEN=$(cat file) PWD=/home/user1/project",
        "max_tokens=4096 secret_key=settings.SECRET_KEY, token: Optional[str], password: str, token=next_token2",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 in task-management-system-with-a-long-name-2",
        "secret = b64decode(raw); SORT_KEY=created_at PRIMARY_KEY=customer; next_token = i+offset; token = user?.token",
        "KEY_FINGERPRINT=3F9A1C7E5B2D8046A1E97C3B5D20F8461A7C9E3B",
        'eos_token="<|endoftext|>"; label = {"password": "Enter a password"}; TOKEN_LIMIT=100000; mysql -P33060 -p',
        "grep -- '-----BEGIN PRIVATE" + " KEY-----' AbstractSingletonProxyFactory.java",
        "look for PASSWORD= entries",
        "--- PASS: TestFormatSideActiveSideHasNoDoneMark (0.00s); PASS: testThatAnEmptyRowIsLeftOut",
        "RELEASER_FORCE_TOKEN=github",
        "API_KEY=your_api_key_here; sort key=created_at2; hf_hub_download_with_a_long_name; Bearer token",
        "test_login_with_password PASSED; /etc/passwd: 644-root; http://localhost:8000/a@b",
        "sk-learn-compatible-estimator-2",
    ],
)
def test_ordinary_code_and_output_stay_as_they_are(text):
    assert redact(text) == text


def test_a_secret_is_also_replaced_where_nothing_marks_it():
    write = "Write", {"file_path": "a", "content": f"{PASSWORD}\n"}, "ok"
    unknown = "login", {"password": RANDOM}, f"welcome, {RANDOM}"
    stored = atif.dumps(read_log(write_lines(logs.claude(write, sh(f"export PASSWORD={PASSWORD}"), unknown))))
    assert (PASSWORD in stored, RANDOM in stored, stored.count(placeholder(PASSWORD))) == (False, False, 2)


def test_a_secret_that_the_screen_wraps():
    line = f"{PROMPT} echo {'x' * 110} {TOKEN}"
    (action,) = read_log(write_log(([f"echo {TOKEN}\n"], f"{line[:160]}\n{line[160:]}\n%"))).actions
    assert action.output.replace("\n", "") == line.replace(TOKEN, placeholder(TOKEN)) + PROMPT


def everything_in(*folders):
    return b"".join(path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file())


def test_the_replay_works_with_secrets_of_the_log_and_of_the_task_and_neither_leaks(server, settings):
    check = f"cmp a b && ! grep {TOKEN} a && cmp conf used && cat conf && [ -f done ]"
    task = write_task(check, files={"environment/conf": f"password: {PASSWORD}\n"})
    steps = [
        ("Read", {"file_path": "conf"}, f"password: {PASSWORD}"),
        ("Write", {"file_path": "a", "content": f"{TOKEN}\n"}, "ok"),
        sh(
            f"echo {TOKEN} | tee b; wc -c <a; echo password: {PASSWORD} | tee used",
            f"{TOKEN}\n41\npassword: {PASSWORD}",
        ),
    ]
    agent = server.in_order("cat conf a", f"[ $(echo {placeholder(PASSWORD)} | wc -c) = 14 ] && touch done")
    report = api.recover([write_lines(logs.claude(*steps))], [agent], task=task, settings=settings)
    assert (report.failures[0].fidelity, report.trials[0].reward) == ("consistent", 1)
    api.export("atif", Path("out"), settings=settings)
    seen = everything_in(settings.home, "out") + json.dumps(server.requests).encode()
    assert [text.encode() in seen for text in (TOKEN, PASSWORD, placeholder(PASSWORD))] == [False, False, True]


def test_our_own_recording_hides_a_hosts_value_and_still_replays_exactly(server, settings, monkeypatch):
    monkeypatch.setenv("SHARED", "plain-words-here")
    settings = api.Settings(settings.home, host=api.HostOptions(allow_env=("SHARED",)))
    task = write_task(toml='env = {VALUE = "${SHARED}"}')
    commands = "echo $VALUE", f"echo {placeholder('plain-words-here')} >a; echo PASSWORD={PASSWORD} | tee b"
    trial = solve_once(task, server.in_order(*commands), settings)
    assert api.reproduce(trial.failure, settings=settings).fidelity == "exact"
    assert b"plain-words" not in everything_in(settings.home) + json.dumps(server.requests).encode()


def test_a_refusal_does_not_quote_a_secret():
    report = api.import_logs([write_json(logs.atif("terminus-2", ("bash_command", {"keystrokes": [TOKEN]}, "")))])
    assert "not text" in report.error and TOKEN not in report.error
