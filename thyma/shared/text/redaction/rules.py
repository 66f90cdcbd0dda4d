"""Secrets that are known by their shape, or by the syntax around them.

Every pattern starts at a fixed word and is bounded or possessive, which keeps the time linear.
A pattern is compiled only when one of its cues is in the text, which keeps start-up quick.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from thyma.shared.text.redaction.values import (
    MARKER_START,
    Found,
    is_argument,
    is_basic_login,
    is_key,
    is_literal,
    is_long_literal,
    is_mixed,
    is_password,
    is_provider_token,
    looks_random,
)
from thyma.shared.text.redaction.words import PASSWORD_TRANSLATIONS


class _Rule(NamedTuple):
    kind: str
    cues: tuple[str, ...]
    pattern: str  # The last group that matched is the secret.
    is_secret: Callable[[str], bool]


def find_known_secrets(text: str) -> Iterator[Found]:
    lowered = text.lower()
    present = {cue for cue in _CUES if cue in lowered}
    for rule in _RULES:
        if present.isdisjoint(rule.cues):
            continue
        for match in re.finditer(rule.pattern, text, flags=re.ASCII):
            group = match.lastindex or 0
            if MARKER_START not in match[group] and rule.is_secret(match[group]):
                yield Found(*match.span(group), rule.kind)


def _provider_token(kind: str, cues: str, pattern: str) -> _Rule:
    # An escaped newline or a percent-escape may come right before a token.
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))"
    # Include any word characters that follow, since they may be another token.
    suffix = r"[\w-]*+(?:\.[\w-]{16,}+)*+"
    return _Rule(kind, tuple(cues.split()), f"{start}({pattern}{suffix})", is_provider_token)


_FLAG = r"--(?<![\w-]--)(?!no-|ask-)[a-z-]{0,30}?"
_B62 = "[A-Za-z0-9]"
_QUOTED = r"""(?:\\"([^"\\\n]{1,1000}+)\\"|"((?:[^"\\\n]|\\.){1,1000}+)"|'([^'\n]{1,1000}+)')"""
_BARE = r"""((?:[^\s"'`,;&|)}\\.\x1b]|[.,;&|)}](?=[\w!@#$%^*+])(?!\w{1,40}=)|\.\.\.)++)"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"
_PROSE_VALUE = rf"(?:`([^`\n]{{1,200}}+)`|{_VALUE})"
_GAP = r"(?:[ \t\xa0]|\x1b\[[0-9;]{0,20}+m){0,40}+"
_TYPE = r"(?:: ?&?(?i:str|string|Final|SecretStr)| string)(?= ?=)"
_ASSIGN = (
    rf"""(?:\\?["']|\*\*|`)?\]?(?:{_TYPE})?{_GAP}"""
    rf"(?::=|=>|=(?!=)|[:\uff1a](?!:)(?:\*\*)?){_GAP}"
)
_VARIANT = r"(?:[_-](?:prod|production|live|staging|dev|test|old|new|base|value|[0-9]{1,2}))?"
_PASSWORD = rf"(?:pass(?:word|wd|phrase)|_pass|_pwd){_VARIANT}"
_TRANSLATED = "|".join(PASSWORD_TRANSLATIONS)
_KEY = (
    r"(?:secret|token|credentials?|_auth|(?:api|app|access|account|auth|client|encryption|license"
    rf"|master|private|secret|service|signing)[_-]?key){_VARIANT}"
)
_PASSWORD_CUES = ("pass", "pwd")
_KEY_CUES = ("secret", "token", "key", "credential", "_auth")
_SAME_COMMAND = r"(?:[^\n|;&]{0,200}?[ \t])"
_IS = r"(?: (?:for|of|to|on)(?: [^\s]{1,60}+){1,4}?)? (?:is|was|is now|(?:set|changed) to):? "
_PEM_BREAK = r"(?:[\s>\"',]|\\[rn])"
_PEM = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_PEM_BREAK}*+(?:[A-Za-z0-9+/=]{{20,}}+|(?:Proc-Type|DEK-Info|Version|Comment): "
    rf"[^\n\\]{{1,100}}+))++"
    rf"(?:(?:{_PEM_BREAK}*+[A-Za-z0-9+/=]++){{0,2}}+{_PEM_BREAK}*+"
    r"-----END [A-Z0-9 ]{1,50}-----)?"
)

# Providers' formats come first, so that a token gets its specific kind in any context.
_RULES = (
    _Rule("private-key", ("private key",), _PEM, bool),
    _provider_token("thyma-token", "thyma_", rf"thyma_{_B62}{{40,}}+"),
    _provider_token(
        "aws-key", "akia asia abia acca", r"(?:A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16})++(?![A-Z0-9])"
    ),
    _provider_token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", rf"gh[pousr]_{_B62}{{30,}}+"),
    _provider_token("github-token", "github_pat_", r"github_pat_\w{40,}+"),
    _provider_token(
        "gitlab-token", "glpat- glrt- gldt-", r"gl(?:pat|rt|dt)-[\w-]{20,}+(?:\.\w++)*+"
    ),
    _provider_token("anthropic-key", "sk-ant-", r"sk-ant-[\w-]{20,}+"),
    _provider_token(
        "openai-key", "sk-", rf"sk-(?:(?:proj|svcacct|admin)-[\w-]{{20,}}+|{_B62}{{20,}}+)"
    ),
    _provider_token("api-key", "sk-or- gsk_ xai-", rf"(?:sk-or-v1-|gsk_|xai-){_B62}{{40,}}+"),
    _provider_token(
        "api-key",
        "shp dapi sbp_ key-",
        r"(?:shp(?:at|ca|pa|ss)_|dapi|sbp_|(?<![\w-])key-)[0-9a-f]{32,40}+(?![0-9a-f])",
    ),
    _provider_token("huggingface-token", "hf_", rf"hf_{_B62}{{30,}}+"),
    _provider_token("slack-token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}+"),
    _provider_token(
        "stripe-key", "k_live_ k_test_ k_prod_", rf"[sr]k_(?:live|test|prod)_{_B62}{{10,}}+"
    ),
    _provider_token("stripe-key", "whsec_", rf"whsec_{_B62}{{24,}}+"),
    _provider_token("npm-token", "npm_", rf"npm_{_B62}{{36,}}+"),
    _provider_token("pypi-token", "pypi-age", r"pypi-AgE[\w-]{30,}+"),
    _provider_token("docker-token", "dckr_pat_", r"dckr_pat_[\w-]{20,}+"),
    _provider_token("google-key", "aiza gocspx- ya29.", r"(?:AIza|GOCSPX-|ya29\.)[\w-]{28,}+"),
    _provider_token("sendgrid-key", "sg.", r"SG\.[\w-]{16,32}+\.[\w-]{30,}+"),
    _provider_token("vault-token", "hvs. hvb.", r"hv[sb]\.[\w-]{20,}+"),
    _provider_token("digitalocean-token", "_v1_", r"do[por]_v1_[0-9a-f]{64,}+"),
    _provider_token("age-key", "age-secret-key-1", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}+"),
    _provider_token("jwt", "eyj", r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]++){0,3}+"),
    _Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/[a-z]{1,12}|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,}+)",
        is_provider_token,
    ),
    # The password runs to the last @, since people do not escape the ones inside it.
    _Rule(
        "password",
        ("://",),
        r"""://[^\s/:"'`\[]{0,200}+:(?!\d{1,5}/)([^\s/"'`]{1,300})@(?=[\w\[$<{])""",
        is_literal,
    ),
    # A password with a slash or quote must look random, or it could be a port and a path.
    _Rule(
        "password",
        ("://",),
        r"""://[^\s/:"'`\[]{0,200}+:([^\s@]{8,300}+)@(?=[\w\[$<{])""",
        looks_random,
    ),
    _Rule("token", ("://",), r"://([\w-]{20,300}+)@", is_key),
    _Rule(
        "signature",
        ("sig=", "signature="),
        r"(?i)[?&;](?:x-amz-|x-goog-)?sig(?:nature)?=([\w%+/=~-]{16,}+)",
        is_literal,
    ),
    _Rule(
        "authorization",
        ("authorization",),
        rf"""(?i)authorization{_ASSIGN}(?:\\?["'])?(?:[a-z-]{{3,12}} )?([\w.~+/=:-]++)""",
        is_basic_login,
    ),
    _Rule("authorization", ("bearer ",), r"(?i)\bbearer ([\w~+/=-]++(?:\.[\w-]++)*+)", is_key),
    _Rule(
        "cookie",
        ("cookie", "curl"),
        rf"""(?i)(?:cookie{_ASSIGN}|--cookie[ =]|\bcurl {_SAME_COMMAND}?-b )["']?"""
        r"""[\w.-]{1,100}+=([^\s;"'`]++(?:; ?[\w.-]{1,100}+=[^\s;"'`]++)*+)""",
        is_long_literal,
    ),
    _Rule(
        "password",
        ("curl",),
        rf"""\bcurl {_SAME_COMMAND}?(?:-u ?|--user[ =])["']?[^\s:"']{{0,100}}+:([^\s"'`]++)""",
        is_literal,
    ),
    _Rule(
        "password",
        ("mysql", "mariadb"),
        rf"\b(?:mysql|mariadb)[a-z-]{{0,10}} {_SAME_COMMAND}?-p{_VALUE}",
        is_literal,
    ),
    _Rule(
        "password",
        ("sshpass", "login", "redis-cli", "valkey-cli"),
        rf"\b(?:sshpass -p ?|(?:docker|podman|az) login {_SAME_COMMAND}?-p "
        rf"|(?:redis|valkey)-cli {_SAME_COMMAND}?-a ){_VALUE}",
        is_argument,
    ),
    _Rule(
        "password",
        ("-stdin", "sudo -s", "--with-token"),
        rf"\b(?:echo(?: -n)?|printf(?: ['\"]?%s(?:\\n)?['\"]?)?) {_VALUE} ?\| ?"
        rf"(?:sudo -S|{_SAME_COMMAND}--(?:password-stdin|with-token))",
        is_literal,
    ),
    _Rule(
        "password",
        ("7z", "zip ", "rar "),
        rf"\b(?:7z[a-z]?|(?:un)?(?:zip|rar)) {_SAME_COMMAND}?(?:-p(?! )|-P ){_VALUE}",
        is_password,
    ),
    # Samba's tools.
    _Rule("password", ("%",), r"(?:-U ?|--user[ =])[^\s%]{1,100}+%([^\s\"']++)", is_password),
    _Rule("password", ("pw=", "pass="), rf"(?<![A-Za-z0-9])(?:PW|PASS)={_VALUE}", is_mixed),
    _Rule(
        "password",
        _PASSWORD_CUES,
        rf"{_FLAG}pass(?:word|wd|phrase)?={_VALUE}",
        is_literal,
    ),
    _Rule(
        "password",
        _PASSWORD_CUES,
        rf"{_FLAG}pass(?:word|phrase) {_VALUE}",
        is_argument,
    ),
    _Rule("secret", _KEY_CUES, rf"{_FLAG}{_KEY}[ =]{_VALUE}", is_key),
    # Where only a value can stand, a plain word is a secret too: in an environment variable or
    # a connection string, in quotes, or alone on a line of YAML.
    _Rule(
        "password", _PASSWORD_CUES, rf"(?:{_PASSWORD.upper()}|;Password|;Pwd)={_VALUE}", is_literal
    ),
    _Rule("password", _PASSWORD_CUES, rf"(?i){_PASSWORD}{_ASSIGN}{_QUOTED}", is_literal),
    _Rule(
        "password",
        _PASSWORD_CUES,
        r"(?m)^[ \t-]{0,40}+\w{0,40}?(?:password|PASSWORD)(?:: |=)([^\s\"'\x1b]++)(?=\r?$)",
        is_long_literal,
    ),
    _Rule(
        "password",
        _PASSWORD_CUES,
        rf"(?i){_PASSWORD}(?:{_ASSIGN}|{_IS}){_PROSE_VALUE}",
        is_password,
    ),
    _Rule(
        "password",
        PASSWORD_TRANSLATIONS,
        rf"(?iu:{_TRANSLATED})(?:{_ASSIGN}| (?:es|est|ist|è|é|是|为|は) |[是为は]){_PROSE_VALUE}",
        is_password,
    ),
    # SQL.
    _Rule(
        "password",
        ("password", "identified"),
        r"(?:PASSWORD|(?i:(?:with|encrypted|login) password|identified (?:with \w{1,40}+ )?by)) "
        + _QUOTED,
        is_literal,
    ),
    # An XML element, a Kubernetes variable, a table's row, a Dockerfile and .netrc.
    _Rule("password", _PASSWORD_CUES, rf"(?i){_PASSWORD}>([^\s<]{{1,200}}+)</", is_literal),
    _Rule(
        "password",
        _PASSWORD_CUES,
        rf"""(?i){_PASSWORD}(?:["']?,?\s{{1,40}}+"?value{_ASSIGN}|[`*]{{0,2}} {{1,40}}+\| ++)"""
        + _PROSE_VALUE,
        is_password,
    ),
    _Rule(
        "password",
        _PASSWORD_CUES,
        r"\b(?:ENV \w{0,40}?PASSWORD|login \S{1,100}+\s{1,20}+password|requirepass) " + _VALUE,
        is_password,
    ),
    _Rule(
        "secret",
        _KEY_CUES,
        rf"(?:SECRET|TOKEN|(?:API|SECRET|ACCESS)_KEY)={_VALUE}",
        is_long_literal,
    ),
    _Rule(
        "secret",
        _KEY_CUES,
        # After an account's number, `secret:` is part of an AWS resource name.
        rf"(?i)(?<!\d{{12}}:)(?:{_KEY}|api key|access key)(?:{_ASSIGN}|{_IS}){_PROSE_VALUE}",
        is_key,
    ),
)
_CUES = {cue for rule in _RULES for cue in rule.cues}
