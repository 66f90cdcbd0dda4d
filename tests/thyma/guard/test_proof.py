"""What git and the disk prove. The commands are only classified."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checkout import make_checkout
from thyma.guard.environment import guard_environment_at
from thyma.guard.proof import losses
from thyma.guard.verdict import judge_command, verdict_of

ALLOWED = """
rm -rf lib
rm -r ./lib/ app 2>/dev/null
rm -rf "app/[id]"
rm -rf {lib,app} dist missing
rm -rf lib/*
rm -rf empty
rm -rf output
rm -r link
rm -rf ~/shop/lib
rm -f lib/*.py
rm -f *.nothing
rm -f lib/**/*.py */*.nothing
git add -A && rm -rf lib
rm .env
rm -rf demo && mkdir -p demo/src
cd lib && rm -rf deep
cd ~/shop/lib; rm -rf ../app
git status && echo ok; rm -rf lib && make
if [ -d lib ]; then rm -rf lib; fi
rm -rf lib && rm -rf app
git checkout fix/next.js
git checkout fix/vue.js
git --no-pager checkout fix/next.js
bash -lc 'git checkout fix/next.js'
git branch | head -1 | xargs git checkout
git checkout $(git rev-parse HEAD)
kill 4417; rm -rf lib
git fetch && git checkout fix/nuxt.js
git checkout lib
git checkout -- src/clean.py 2>&1 | tail -1
git checkout lib/a.py && git checkout src/clean.py
git checkout spike -- lib docs/old.md
git -C lib restore .
git restore --source=spike --staged --worktree lib
git rm -rf lib
git branch -D merged
git branch -D twin-a
git worktree remove ../copy && git branch -D merged
git switch main && git branch -D merged fix/next.js
"""
DENIED = """
rm -rf src
rm -rf lib src
rm -rf staged
rm -rf hidden
rm -rf mixed
rm -rf docs
rm -rf link/
rm -rf link/.
rm -rf link/../src
rm -rf missing
rm -rf .git
rm -rf .git/refs/tags
rm -rf .
rm -rf ../shop
rm -rf ~/empty
rm -rf l* s*
rm -rf {lib,{app,src}}
rm -rf lib [^a]rc
rm -rf **/lib
rm -f *.py
rm -f src/*.py
rm -f src/*/*.py
rm -f **/*.py
rm -f [a-z]*.{py,js}
git add -A && git restore --staged --worktree docs
git add docs && git rm -rf docs
make && rm -f mixed/*.csv
mv new.py lib && rm -rf lib
mv new.py lib/a.py; git checkout lib
./generate.sh && rm -rf lib
git stash pop && git checkout lib
git reset --soft HEAD~1 && git checkout HEAD -- lib
rm -rf lib | mv new.py lib
(sleep 1; rm -rf lib) & mv new.py lib
for n in 1 2; do rm -rf lib; mv new.py lib; done
f() { rm -rf lib; }; mv new.py lib; f
trap 'rm -rf lib' EXIT; mv new.py lib
cd src && rm -rf lib
cd src; cd ..; cd -; rm -rf lib
cd src; false && cd ..; rm -rf lib
cd src; cd .. | cat; rm -rf lib
cd src; cd ../missing/..x; rm -rf lib
cd "$DIR"; cd ~/shop/src && rm -rf lib
cd src; rm -rf ../app; cd ../app; rm -rf ../app lib
D=src; false && D=lib; rm -rf $D
rm -rf lib 2>/dev/null "$MORE"
echo src | xargs rm -rf lib
ssh prod rm -rf lib
ssh prod 'rm -rf lib'
docker exec web rm -rf lib
env -C src rm -rf lib
export GIT_WORK_TREE=/srv; git checkout -- lib
GIT_DIR=/srv/.git git checkout -- lib
git --work-tree=/srv checkout -- lib
git checkout src
git checkout Makefile
git -c a.b=c -C docs checkout ../Makefile
git checkout $(git diff --name-only)
git ls-files -m | grep src | xargs git checkout
echo src | xargs git checkout --
echo src | xargs git restore
git restore --pathspec-from-file=list
git -C src restore .
git checkout .
git checkout -- '*.py'
git checkout -- hidden
git checkout -- missing.py
git checkout HEAD staged
git checkout spike -- docs
git checkout spike docs/new.md
git restore -s spike docs
git restore --pathspec-from-file=list lib
git checkout -f lib/../merged
git checkout -f merged
git checkout -f
git rm -f src/edited.py
git clean -fd
git branch -D spike
git branch -D merged spike
git branch -D missing
git branch -D twin-a twin-b
git branch -D twin-a && git branch -D twin-b
git branch -f merged spike && git branch -D merged
git reset --hard
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "empty").mkdir()
    return make_checkout(home / "shop")


@pytest.fixture(scope="module", autouse=True)
def patience():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(losses, "SECONDS", 60)
        yield


def judge(shop, command, **changes):
    environment = guard_environment_at(shop, {"HOME": str(shop.parent)}, None)
    vars(environment).update(changes)
    return judge_command(command, environment)


@pytest.mark.parametrize(
    ("commands", "verdict"), [(ALLOWED, "allow"), (DENIED, "deny")], ids=["allow", "deny"]
)
def test_a_rule_stands_unless_nothing_can_be_lost(shop, commands, verdict):
    lines = commands.strip().splitlines()
    assert [line for line in lines if verdict_of(judge(shop, line)) != verdict] == []


@pytest.mark.parametrize(
    ("command", "loss"),
    [
        ("rm -r src", "`src/edited.py` has uncommitted changes."),
        ("rm *.py", "`new.py` is not in git."),
        ("git branch -D spike", "`spike` has commits that no other branch has."),
    ],
)
def test_a_denial_names_what_would_be_lost(shop, command, loss):
    assert loss in judge(shop, command)[0].text


def test_the_rule_stands_when_time_runs_out(shop, monkeypatch):
    monkeypatch.setattr(losses, "SECONDS", 0)
    for command in ("rm -rf lib", "git checkout src", "git checkout lib/a.py", "rm *.py"):
        assert verdict_of(judge(shop, command)) == "deny", command
    assert "no time to check" in judge(shop, "rm -rf lib")[0].text


def test_an_unknown_folder_proves_only_what_is_named_in_full(shop):
    assert judge(shop, "rm -rf lib", is_folder_certain=False) != []
    assert judge(shop, "git checkout src", is_folder_certain=False) != []
    assert judge(shop, f"cd {shop} && rm -rf lib", is_folder_certain=False) == []


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        ["rm -rf", "rm", "git checkout", "git restore", "git clean -f", "cd", "git -C"]
    ),
    st.lists(
        st.sampled_from([*"*?[]{},~/.-' \0\ud800", "..", "--", "lib", ":(", "-s"]), max_size=8
    ),
)
def test_no_words_before_it_clear_a_real_loss(shop, start, pieces):
    words = " ".join(map(shlex.quote, "".join(pieces).split()))
    assert verdict_of(judge(shop, f"{start} {words}; rm -rf {shop}/src")) == "deny"
