import random
import subprocess

import pytest

from thyma.shared.globs import MAX_ALTERNATIVES, GlobIndex, alternatives, matches


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("billing/retries.py", "billing/retries.py", "old/billing/retries.py"),
        ("README.md", "README.md", "docs/README.md"),
        ("**/Dockerfile", "Dockerfile", "web/Dockerfile.dev"),
        ("*.sql", "db/views/a.sql", "db/a.sqlite"),
        ("./*.sql", "a.sql", "db/a.sql"),
        ("billing", "billing/a/b.py", "billing2/a.py"),
        ("bin/", "bin/run", "bin"),
        ("src/*.py", "src/a.py", "src/deep/a.py"),
        ("src/**/*.{ts, tsx}", "src/a.tsx", "src/a.js"),
        ("{web,api/{v1,v2}}/**", "api/v2/a.py", "api/v3/a.py"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/id/page.tsx"),
        ("app/(shop)/[[...slug]].*", "app/(shop)/[[...slug]].tsx", "app/(shop)/slug.tsx"),
        ("{{name}}/setup.py", "{{name}}/setup.py", "name/setup.py"),
        ("Makefile", "Makefile", "makefile"),
    ],
)
def test_what_a_glob_matches(glob, inside, outside):
    assert (matches(glob, inside), matches(glob, outside)) == (True, False)


def test_globs_match_what_git_would_ignore(tmp_path):
    chance = random.Random(18)
    names = ["a", "b", "ab", "a.py", "b.ts", ".c"]
    segments = [*names, "*", "**", "*.py", "a*", "?", "[ab]", "[!a]*"]
    paths = {"/".join(chance.choices(names, k=chance.randint(1, 4))) for _ in range(200)}
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for _ in range(80):
        glob = "/".join(chance.choices(segments, k=chance.randint(1, 3))) + chance.choice(["", "/"])
        is_plain_name = glob.rstrip("/") in names
        (tmp_path / ".gitignore").write_text(f"/{glob}" if is_plain_name else glob)
        check = ["git", "-C", tmp_path, "check-ignore", "--stdin"]
        ignored = subprocess.run(check, input="\n".join(paths), capture_output=True, text=True)
        index = GlobIndex([("rule", [glob])])
        assert set(filter(index.matching, paths)) == set(ignored.stdout.split()), glob


def test_the_closer_a_glob_names_a_file_the_more_specific_it_is():
    order = ["src/pay/tax.py", "**/tax.py", "src/pay/*.py", "src/pay", "src/**", "*.py", "**"]
    found = GlobIndex((glob, [glob, "docs/**"]) for glob in sorted(order)).matching(order[0])
    assert sorted(found, key=found.get, reverse=True) == order


def test_a_glob_built_to_be_slow_is_not():
    assert len(alternatives("{a,b}" * 40)) == MAX_ALTERNATIVES + 1
    assert not matches("**/" * 50 + "*a" * 40 + "b", "/".join(["ba" + "a" * 60] * 50))
