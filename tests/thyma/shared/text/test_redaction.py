import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import redaction as benchmark
from thyma.shared.text import redaction
from thyma.shared.text.redaction import redact


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Secrets are built at run time, so that scanners do not flag this file."""
    return "".join(random.Random(length).choices(alphabet, k=length))


UPPER = string.ascii_uppercase + "234567"
HEX = "0123456789abcdef"
TOKENS = [
    ("thyma-token", "thyma_" + noise(40)),
    ("aws-key", "AKIA" + noise(16, UPPER)),
    ("aws-key", "ASIA" + noise(16, UPPER)),
    ("github-token", "ghp_" + noise(36)),
    ("github-token", "ghs_" + "a" * 36),
    ("github-token", "github_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab-token", "glpat-" + noise(20)),
    ("anthropic-key", "sk-ant-" + "api03-" + noise(93)),
    ("openai-key", "sk-proj-" + noise(120)),
    ("openai-key", "sk-" + noise(48)),
    ("huggingface-token", "hf_" + noise(34)),
    ("slack-token", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("stripe-key", "sk_" + "live_" + noise(24)),
    ("npm-token", "npm_" + noise(36)),
    ("pypi-token", "pypi-" + "AgEI" + noise(80)),
    ("google-key", "AIza" + noise(35)),
    ("sendgrid-key", "SG." + noise(22) + "." + noise(43)),
    ("vault-token", "hvs." + noise(90)),
    ("digitalocean-token", "dop_v1_" + noise(64, HEX)),
    ("age-key", "AGE-SECRET-" + "KEY-1" + noise(58, UPPER)),
    ("api-key", "shpat_" + noise(32, HEX)),
    ("jwt", "eyJ" + noise(33) + ".eyJ" + noise(60) + "." + noise(43)),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("frame", ["Use {}.", "TOKEN={}", '"a\\n{}"', "密钥{}です"])
def test_an_issued_token_is_named_wherever_it_stands(kind, token, frame):
    assert redact(frame.format(token)) == (frame.format(f"[REDACTED:{kind}]"), (kind,))


WORD, MIXED, KEY = "sword" + "fish", "hunter" + "2x9", noise(32)
PLACES = [
    ("postgres://user:{}@host/db", WORD, "password"),
    ("redis://:{}@cache:6379/0", "p@ss" + ":w0rd!", "password"),
    ("https://{}@github.com/a/b.git", noise(40, HEX), "token"),
    ("curl -H 'Authorization: Bearer {}' https://x.test", KEY, "authorization"),
    ('{{"Authorization": "Basic {}"}}', "dXNlcjpw" + "YXNzd29yZA==", "authorization"),
    ("send bearer {} with it", KEY, "authorization"),
    ("curl -H 'X-Api-Key: {}'", KEY, "secret"),
    ("curl -s -u admin:{} https://x.test", WORD, "password"),
    ("curl -H 'Cookie: sid={}' x", KEY + "; csrf=" + noise(12), "cookie"),
    ("curl -b 'sid={}' x", KEY, "cookie"),
    ("psql --password {} -h db", WORD, "password"),
    ("tool --db-password='{}' run", "two " + WORD, "password"),
    ("deploy --token {} --prod", KEY, "secret"),
    ("mysql -u root -p{} shop", WORD, "password"),
    ("sshpass -p {} ssh host", WORD, "password"),
    ("echo {} | docker login -u me --password-stdin", WORD, "password"),
    ("printf '%s' '{}' | sudo -S true", WORD, "password"),
    ("DB_PW={} ./connect", MIXED, "password"),
    ("docker login -u me -p {} registry", WORD, "password"),
    ("https://b.test/o?X-Amz-Signature={}&X-Amz-Expires=60", noise(64, HEX), "signature"),
    ("https://x.test/?access_token={}&page=2", KEY, "secret"),
    ("https://hooks.slack.com/services/{}", "T0123/B0456/" + noise(24), "webhook"),
    ("PGPASSWORD={} psql", WORD, "password"),
    ("export DB_PASSWORD='{}' && run", MIXED + " &;", "password"),
    ("Server=db;Password={};Encrypt=true", WORD, "password"),
    ("AWS_SECRET_ACCESS_KEY={}", noise(19) + "/" + noise(20), "secret"),
    ("aws_secret_access_key = {}", noise(40), "secret"),
    ("HEROKU_API_KEY={}", "-".join(noise(n, HEX) for n in (8, 4, 4, 4, 12)), "secret"),
    ('SECRET_KEY = "{}"', "a(b$" + noise(40) + "#)", "secret"),
    ('{{"password": "{}", "user": "ann"}}', WORD, "password"),
    ('{{\\"client_secret\\": \\"{}\\"}}', KEY, "secret"),
    ("db:\r\n  password: {}\r\n  user: ann", WORD, "password"),
    ("- **Password:** `{}`", MIXED, "password"),
    ("the password is {}.", MIXED, "password"),
    ("The password for the staging database is {}, I think", MIXED, "password"),
    ("our API key is `{}`", KEY, "secret"),
    ("postgres://app:{}@db/app", "12/" + noise(20) + "/x+=", "password"),
    ("export DB_PASSWORD='{}'", "<" + noise(16), "password"),
    ("SECRET_KEY = '{}'", "(" + noise(40).lower() + "$(a", "secret"),
    ("CREATE USER app WITH PASSWORD '{}';", WORD, "password"),
    ("ALTER USER app IDENTIFIED BY '{}';", WORD, "password"),
    ("<password>{}</password>", WORD, "password"),
    ("machine api.example.com login bot password {}", MIXED, "password"),
    ("- name: DB_PASSWORD\n  value: {}", MIXED, "password"),
    ("ENV DB_PASSWORD {}", MIXED, "password"),
    ('password: str = "{}"', WORD, "password"),
    ("| DB password | {} |", MIXED, "password"),
    ("Contraseña: {}", MIXED, "password"),
    ("密码：{}", MIXED, "password"),
    ("password=\x1b[31m{}\x1b[0m", MIXED, "password"),
    ("smbclient -U ann%{} //files/share", MIXED, "password"),
    ("7z a -p{} out.7z", MIXED, "password"),
    ("STRIPE_KEY={}", noise(32, HEX), "secret"),
    ("gh secret set API_KEY --body {} --repo a/b", noise(16), "secret"),
    ("mongosh -u app -p {}", noise(40, HEX), "secret"),
    ('smtp.login("bot@example.com", "{}")', noise(16), "secret"),
    ("https://x.test/geo?address=Oslo&key={}&page=2", KEY, "secret"),
    ("Try {}, it worked yesterday.", KEY, "secret"),
]


@pytest.mark.parametrize(("frame", "secret", "kind"), PLACES, ids=[row[0] for row in PLACES])
def test_a_secret_is_known_by_its_place_and_the_words_around_it_stay(frame, secret, kind):
    assert redact(frame.format(secret)) == (frame.format(f"[REDACTED:{kind}]"), (kind,))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", "\n    ", " "])
@pytest.mark.parametrize("whole", [True, False])
def test_a_private_key_goes_even_when_its_end_was_cut_off(newline, whole):
    label = "RSA PRIVATE" + " KEY-----"
    lines = [f"-----BEGIN {label}", noise(64), noise(63)]
    lines += ["QQ==", f"-----END {label}"] if whole else []
    assert redact(f"key: {newline.join(lines)}\nand then").text == (
        "key: [REDACTED:private-key]\nand then"
    )


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed in {noise(40, HEX)}, image sha256:{noise(64, HEX)}",
        "request 123e4567-e89b-12d3-a456-426614174000",
        "see /docs/sk-learn-pipelines-and-how-to-use-them and sk-admin-panel-for-all-the-users",
        "TOKEN=$GITHUB_TOKEN PASSWORD=${DB_PASSWORD} API_KEY=$(pass show api)",
        "token: ${{ secrets.NPM_TOKEN }}",
        'password: "{{ vault_password }}"',
        "postgres://user:password@localhost and redis://:$PASS@cache and ssh://git@host:22/a@b",
        "API_KEY=your-api-key-here TOKEN=<token> SECRET=... KEY=ghp_" + "x" * 36,
        "Authorization: Bearer $TOKEN, or Authorization: Bearer YOUR_TOKEN",
        "PASSWORD_FILE=/run/secrets/db1 private_key: ~/.ssh/id_ed25519",
        "The token is thyma-tok-23456789ab; open thyma-mem-23456789ab.",
        "The password is hashed. The token is base64-encoded. The secret is 32-bytes long.",
        "Pass the --password flag, or --token to log in; mysql -p prompts; mkdir -p2",
        "max_tokens=4096, token = tokens[0], password = os.environ['X1'], token: str",
        "password=settings.db_password2, api_key=get_key(1)",
        f"Payment pi_{noise(24)} failed, so in_{noise(24)} is still open",
        f"Add it to the board PVT_kwDO{noise(16)}",
        f"The contract is at 0x{noise(40, HEX + 'ABCDEF')}",
        "secret: projects/shop-prod/secrets/stripe/versions/3",
        "Read arn:aws:secretsmanager:eu-west-1:210987654321:secret:prod/db-Xq7KzP at start",
        "Keys start with -----BEGIN PRIVATE" + " KEY----- and must never be committed.",
    ],
)
def test_look_alikes_are_left_alone(text):
    assert redact(text) == (text, ())


@pytest.mark.parametrize("kind", benchmark.GENERATORS)
def test_nearly_all_random_secrets_are_found_in_everyday_forms(kind):
    chance = random.Random(kind)
    secrets = [(form, benchmark.GENERATORS[kind](chance)) for form in benchmark.forms() * 5]
    results = [(secret, redact(form.replace("§", secret)).text) for form, secret in secrets]
    leaks = [text for secret, text in results if benchmark.has_leaked(secret, text)]
    assert len(leaks) <= len(secrets) / 50, leaks


def test_hashes_ids_and_public_keys_are_left_alone():
    chance = random.Random(1)
    texts = [text for _ in range(10) for text in benchmark.harmless(chance)]
    assert [text for text in texts if redact(text).kinds] == []


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_glued_tokens_go_together(kind, token):
    assert redact(f"Use {token * 50} here") == (f"Use [REDACTED:{kind}] here", (kind,))


def test_a_long_list_of_keys_keeps_the_words_around_it():
    keys = [random.Random(seed).randbytes(16).hex() for seed in range(200)]
    redacted = redact(f"The API keys: {' '.join(keys)} and no more").text
    assert redacted.startswith("The API keys: [REDACTED:secret] [REDACTED:secret]")
    assert redacted.endswith(" and no more")


def test_text_that_never_settles_is_withheld_whole(monkeypatch):
    monkeypatch.setattr(redaction, "_MAX_PASSES", 1)
    assert redact(f"one --password {MIXED} two") == ("[REDACTED:secret]", ("secret",))


def test_each_kind_is_reported_once():
    token = "ghp_" + noise(36)
    assert redact(f"{token} {token} --password {MIXED}").kinds == ("github-token", "password")


PIECES = [token for _, token in TOKENS] + [frame.format(secret) for frame, secret, _ in PLACES]
PIECES += [frame.split("{}")[0] for frame, _, _ in PLACES] + list(" \n\"'`=:@;.]") + [MIXED]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redact(text).text
    assert redact(once) == (once, ())


def test_real_memories_and_commands_rarely_raise_an_alarm(shared_data):
    texts = (shared_data / "guard" / "ordinary.txt").read_text().splitlines()
    for path in shared_data.glob("recall/*.memories.jsonl"):
        texts += [json.dumps(json.loads(row), ensure_ascii=False) for row in path.open()]
    alarms = [text for text in texts if redact(text).kinds]
    assert len(texts) > 5000
    assert len(alarms) < len(texts) / 500, alarms
