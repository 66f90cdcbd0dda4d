import pytest

from thyma.guard.failures.classify import failed_step
from thyma.guard.failures.similarity import is_similar, may_fix, may_prepare
from thyma.guard.failures.steps import steps_of
from thyma.guard.paths import Workspace
from thyma.guard.shell.parser import parse_script
from thyma.shared.guard.error_lines import error_excerpt, error_line, is_local

TOKEN = "ghp_" + "aB3dE5gH7j" * 4


def steps(command):
    return steps_of(parse_script(command).calls, Workspace())


def blamed(command, exit_code=1, output=""):
    step = failed_step(steps(command), exit_code, output)
    return step and " ".join(step.words)


@pytest.mark.parametrize(
    "command",
    [
        "pytest -x",
        "cd api && uv run python -m pytest",
        ".venv/bin/pytest",
        "npm run test:unit",
        "make -j4 test",
        "cargo test",
        "./gradlew test",
        "ruff check .",
        "cat log | grep ERROR",
        "git diff --exit-code",
        "[ -f x ] && cat x",
        "which bun",
        "npm ci && npm test",
    ],
)
def test_an_expected_failure_is_skipped(command):
    assert blamed(command) is None


def test_a_test_run_that_never_started_is_a_real_failure():
    assert blamed("pytest", 127, "bash: pytest: command not found") == "pytest"
    assert blamed("npm test", 1, 'npm error Missing script: "test"') == "npm test"
    assert blamed("grep -P x f", 2, "grep: invalid option") == "grep -P x f"
    assert blamed("npm install test-utils", 1, "404") == "npm install test-utils"
    assert blamed("make serve", 130) is None
    assert blamed("git commit -m x", 1, "nothing to commit, working tree clean") is None


def test_a_chain_blames_the_part_that_failed_and_not_its_first():
    chain = "git pull && npm ci && npm run build"
    assert blamed(chain, 1, "npm error Missing script: build") == "npm run build"
    assert blamed(chain, 1, "The `npm ci` command needs a lock file") == "npm ci"
    assert blamed(chain, 1, "boom") == "git pull npm ci npm run build"
    assert blamed("make a; make b | tee log; cd x && make c", 2) == "make c"
    assert blamed("sh -c 'echo boom; exit 3'", 3) == "echo boom exit 3"


def test_only_a_status_that_reaches_the_shell_shows_that_a_step_worked():
    for command in ("make | tail", "make || true", "make; ls", "make &", "x=$(make)", "make\nls"):
        assert steps(command)[0].is_masked, command
    assert not steps("make && ls")[0].is_masked


def test_similar_means_the_same_command_and_not_the_same_first_word():
    def like(failed, now, output=""):
        return is_similar(failed.split(), output, now.split())

    assert like("docker compose up", "docker compose up -d")
    assert like("pip install psycopg2", "pip install psycopg2 requests")
    assert not like("git push origin main", "git status")
    assert not like("npm install left-pad", "npm install react")
    assert not like("git log --onelin", "git log", "unrecognized argument: --onelin")


def test_another_script_is_another_command():
    (first,), (again,), (other,) = (steps(f"python - <<E\n{code}\nE") for code in "aab")
    assert is_similar(first.words, "", again.words)
    assert not is_similar(first.words, "", other.words)
    assert not may_fix(first.words, "", other.words)


# What failed, what it said, and what worked next.
FIXES = """
npm install | ERESOLVE | npm install --legacy-peer-deps
npm install | EBADENGINE | bun install
npm ci | update your lock file with `npm install` | npm install
python manage.py migrate | python: command not found | python3 manage.py migrate
docker-compose up -d | docker-compose: command not found | docker compose up -d
gradle build | unsupported version | ./gradlew build
pip install rich | externally-managed-environment | uv pip install rich
pip install psycopg2 | pg_config executable not found | pip install psycopg2-binary
make biuld | No rule to make target 'biuld' | make build
make | cc: not supported | make CC=gcc
git push | has no upstream branch | git push -u origin topic
node seed.ts | Unknown file extension | tsx seed.ts
sh seed.sh | cannot open seed.sh | sh scripts/seed.sh
vite --port 3000 | Port 3000 is already in use | vite --port 3001
alembic upgrade head | connection refused | PGPORT=5433 alembic upgrade head
"""
NOT_FIXES = """
git push | rejected | git status
npm install | ERESOLVE | npm install --help
npm install | ERESOLVE | npm install lodash
pip install psycopg2 | pg_config executable not found | pip install flask
docker compose up -d | port is already allocated | docker compose ps
gh run view 12 --log | run 12 not found | gh run list
make deploy ENV=staging | [deploy] Error 1 | make deploy ENV=prod
make | Error 1 | make clean
fooctl status | fooctl: command not found | git status
node scripts/a.js | TypeError in scripts/a.js | node scripts/b.js
node a.js | TypeError | rm a.js
./a.sh | Error: token expired | ./b.sh
ls docs | No such file or directory: docs | ls
"""


@pytest.mark.parametrize(("rows", "is_fix"), [(FIXES, True), (NOT_FIXES, False)], ids=["is", "not"])
def test_a_fix_is_another_attempt_at_the_same_thing(rows, is_fix):
    for failed, output, worked in (row.split(" | ") for row in rows.strip().splitlines()):
        assert may_fix(steps(failed)[0].words, output, steps(worked)[0].words) == is_fix, worked


def test_only_a_step_that_anybody_could_repeat_prepares_a_command():
    helpful = ["brew install cmake", "git submodule update", "chmod +x a.sh", "make codegen"]
    others = ["git commit -am wip", "rm notes.txt", "pytest", "ls", "cmake --version", "echo a > b"]
    others.append("echo a >> b")
    assert list(filter(may_prepare, helpful + others)) == helpful


@pytest.mark.parametrize(
    ("output", "line", "local"),
    [
        ("name: Zebediah Quux\nZebediah Quux,12 Elm St", "", False),
        ("out\nboom", "boom", False),
        ("row 7 failed\nKeyError: 'total'", "KeyError: 'total'", False),
        (
            "Permission denied (publickey).\nfatal: no access",
            "Permission denied (publickey).",
            True,
        ),
        ("Unable to locate a Java Runtime.", "Unable to locate a Java Runtime.", True),
        ("error: cannot open ~/.netrc", "error: cannot open ~/.netrc", True),
        ("error: 404 at https://a.test/home/x", "error: 404 at https://a.test/home/x", False),
    ],
)
def test_the_errors_own_line_and_whether_it_is_about_this_machine(output, line, local):
    assert (error_line(output), error_line(line), is_local(1, line)) == (line, line, local)


def test_the_error_is_found_in_a_long_output():
    noise = "".join(f"Compiling module {n}\n" for n in range(20_000))
    output = (
        f"{noise}\x1b[31merror\x1b[0m: linker `cc` not found\n{noise[:400]}\nmake: *** "
        f"[all] Error 1\n"
    )
    assert error_excerpt(output) == "error: linker `cc` not found\nmake: *** [all] Error 1"


def test_redaction_takes_secrets_and_leaves_commits_and_paths():
    kept = (
        "fatal: bad object 3f786850e387550fdab836ed7e6dc881de23001b in "
        "/srv/builds/shop/releases/current/app"
    )
    key = (
        "-----BEGIN PRIVATE KEY-----\n"
        + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
        + "\n-----END PRIVATE KEY-----"
    )
    secrets = f"postgres://app:hunter2@db/shop\nAuthorization: Bearer abc123def456ghi\n{key}"
    told = error_excerpt(f"{kept}\n{secrets}")
    assert kept in told
    assert not any(secret in told for secret in ("hunter2", "abc123def456ghi", "MIIEvQ"))


def test_no_cut_leaves_part_of_a_secret():
    for padding in (170, 185, 570, 585, 15_970, 15_985):
        for output in (
            f"error {'x' * padding} {TOKEN} {'y ' * 30_000}",
            f"{'y ' * 9000}{TOKEN} {'x ' * (23_975 + padding % 25)}",
        ):
            assert "aB3d" not in error_excerpt(output)
