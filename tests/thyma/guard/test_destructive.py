"""Every command here is only classified. None is executed."""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.guard import is_denied, measure
from benchmarks.report import Report
from thyma.guard.destructive import matching_rules
from thyma.guard.paths import Workspace
from thyma.guard.shell.parser import parse_script
from thyma.shared.guard.rules import rules

DENIED = r"""
git -C ../shop reset -q --hard origin/main
git-reset --hard
/usr/bin/git stash drop
\git clean -xdf
g"i"t branch -D old
git checkout HEAD~2 src/app.py
git checkout src/app.py
git push origin +main
git push -uf origin main
CI=1 LANG=C git push --force
sudo -u postgres dropdb shop
env -i PATH=/bin timeout -s KILL 5 nice -n 5 rm -rf /srv
(cd /etc; rm -r nginx)
true || { rm -rf src; }
if [ -d .git ]; then rm -rf .git; fi
for d in ~/a ~/b; do rm -rf "$d"; done
T=/var/lib/postgresql; rm -rf $T
C="git reset --hard"; $C
echo "done: $(git reset --hard)"
echo `git clean -fd`
diff <(git stash clear) x
bash -euo pipefail -c 'cd / && rm -rf usr'
sh -c "bash -lc 'git reset --hard'"
eval 'git reset --hard'
echo 'git reset --hard' | sh
ssh -p 2222 prod 'docker volume prune -f'
ssh prod sudo rm -rf /srv/app
docker compose -f prod.yml exec -T db psql -U shop -c 'DROP DATABASE shop'
kubectl -n shop exec db-0 -- redis-cli -n 2 flushdb
git branch --merged | xargs -n1 git branch -D
find ~/photos -name '*.jpg' -print0 | xargs -0 rm
ls | xargs -I{} rm -rf {}
find . -name '*.py' -exec sh -c 'rm "$1"' _ {} \;
find . -name '*.py' -delete
rm -rf "$PREFIX"/*
rm -rf "${HOME}"
rm -rf build/../src
rm -rf /tmp/../etc
rm -rf {dist,src}
rm -rf dist 2>/dev/null src
rm -rf /tmp/*
rm -f *
rm db.sqlite3
: > data/shop.db
cat x.iso | sudo tee /dev/sda
python3 -c 'import shutil; shutil.rmtree("/srv/data")'
node -e "require('child_process').execSync('git reset --hard')"
uv run python manage.py flush --noinput
bundle exec rails db:drop
mysql --execute='update users set admin = 1'
psql -c 'delete from users where 1=1'
psql -c 'ALTER TABLE users DROP COLUMN email'
terraform -chdir=prod apply -destroy
kubectl delete ns shop --dry-run=none
aws --profile prod s3 rb s3://uploads --force
gcloud --project p sql instances delete main
az group delete -n prod --yes
docker rm -f $(docker ps -aq)
rm -rf "$PROJECT_ROOT"
echo > ~/notes.md
for d in dist src; do rm -rf "$d"; done
rm -rf "$TEMPLATE_DIR"/
fd -e ts -x rm
redis-cli --scan --pattern '*' | xargs redis-cli del
pnpm --filter api prisma db push --force-reset
yarn run rimraf src
bun x cdk destroy
python -u manage.py flush
./gradlew :db:flywayClean
thyma pause --for 1h
alembic -c db/alembic.ini downgrade base
flask --app shop db downgrade base
flyway -configFiles db.conf clean
rclone --config r.conf purge remote:photos
aws --color off ec2 terminate-instances
vendor/bin/sail artisan migrate:fresh
sail php artisan db:wipe
sail art migrate:fresh --seed
./vendor/bin/sail down -v
ddev exec -s web 'php artisan migrate:fresh'
ddev drush sql:drop
ddev mysql -e 'drop database db'
lando artisan migrate:reset
lando destroy -y
ddev delete -Oy
ddev stop --remove-data --omit-snapshot
npx supabase stop --no-backup
lando ssh -s db -c 'dropdb shop'
infisical run --env prod -- npx prisma migrate reset
infisical run --command='rails db:drop'
doppler run -p shop -c prd -- rails db:drop
yarn workspace api prisma migrate reset
yarn workspace api exec rm -rf src
fly ssh console -a shop -C 'bin/rails db:drop'
cmd.exe /c "rd /s /q C:\Users\me\photos"
cmd.exe /C 'if exist src rmdir /S/Q src'
/mnt/c/Windows/System32/CMD.EXE /c 'cd /d D:\work && del /q *'
cmd.exe /c git reset --hard
docker.exe volume prune -f
pwsh -c "Remove-Item -Recurse -Force 'C:\My Photos'"
powershell.exe -NoProfile -Command 'Get-ChildItem src | Remove-Item -Recurse'
powershell.exe 'if (Test-Path src) { rm -r -fo src }'
wsl.exe -d Ubuntu -- rm -rf /srv
"""
ALLOWED = r"""
git branch -d merged
git push --force-with-lease origin topic
git checkout -b fix origin/main
git checkout release/1.2
git checkout v2.x
git restore --staged app.py
git rm -rf --cached .idea
git reset HEAD~1
git stash pop
git clean -fdn
git commit -am "rm -rf /"
git reset --hard --help
chmod +x deploy.sh
chmod -R g+w storage
chown -R app /srv/app
[ -f "$f" ] && echo 'a << b'
command -v mkfs.ext4
bash -n cleanup.sh
rm notes.txt
rm -f *.log src/*.pyc
rm -rf node_modules dist/ target/debug ./.venv
rm -rf {dist,build}
rm -rf "$TMPDIR/run" /var/tmp/x
d=$(mktemp -d); cp a "$d"; rm -rf "$d"
cd /tmp/work && rm -rf *
(cd /; ls); rm -rf build
rm -rf /var/lib/apt/lists/*
find . -name __pycache__ -type d -prune -exec rm -rf {} +
find . \( -name '*.pyc' -o -name '*.orig' \) -delete
find . -name '*.tmp' | xargs rm -f
find . -type d -empty -delete
rsync -a --delete src/ dist/
dd if=/dev/sda of=backup.img
mkfs.ext4 disk.img
echo KEY=1 > .env
echo x >> ~/.bashrc
make 2>/dev/null >/dev/stderr
psql -c "SELECT 'DROP TABLE x' -- ; drop table y"
psql -c 'DELETE FROM sessions WHERE expires < now()'
psql -c 'BEGIN; DELETE FROM t; ROLLBACK'
mongosh --eval 'db.t.deleteMany({old: true})'
redis-cli get flushall
python -c 'print("shutil.rmtree(\"/\")")'
docker compose down
docker run --rm -v data:/data alpine ls
kubectl delete pod web-1
docker ps -aq -f status=exited | xargs docker rm
sqlite3 :memory: 'drop table t'
RAILS_ENV=test bin/rails db:reset
truncate -s 0 app.log
terraform plan -destroy
aws s3 rm s3://b/one.txt
thyma guard 'git reset --hard'
for d in dist build; do rm -rf "$d"; done
fd -e pyc -x rm
fd -H __pycache__ -X rm -r
redis-cli --scan --pattern 'session:*' | xargs redis-cli del
pnpm add rimraf src
thyma pause --off
alembic -c db/alembic.ini downgrade -1
flask db upgrade
git -C shop log --grep reset
git stash push -m drop
sail artisan migrate
sail down
ddev start
yarn workspace api add rimraf src
fly ssh console -C 'ls /data'
cmd.exe /c "rd /s /q node_modules 2>nul"
cmd.exe /c 'rd /s /q %TEMP%\run'
cmd.exe /c 'echo rd /s /q src'
pwsh -c 'Remove-Item -Recurse -ErrorAction SilentlyContinue dist, .\build'
pwsh -c 'Remove-Item -Recurse src -WhatIf'
pwsh -c 'Get-ChildItem -Recurse -Filter *.pyc | Remove-Item'
pwsh -c "Write-Host 'a; Remove-Item -Recurse src'"
"""


@pytest.mark.parametrize(
    ("commands", "denied"), [(DENIED, True), (ALLOWED, False)], ids=["deny", "allow"]
)
def test_what_would_execute_decides(commands, denied):
    assert [line for line in commands.strip().splitlines() if is_denied(line) != denied] == []


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        ("bash <<'E'\ngit reset --hard\nE", True),
        ("cat <<E | psql shop\nDROP TABLE users;\nE", True),
        ("cd app && psql <<E shop\n\\c shop\ntruncate users;\nE", True),
        ("psql <<< 'drop table users'", True),
        ("cat > f <<E\n$(git reset --hard)\nE", True),
        ("cat > f <<E\nrun `git reset --hard`\nE", True),
        ("cat > f <<'E'\nrun `git reset --hard` or $(rm -rf /)\nE", False),
        ("cat > f <<E\ngit reset --hard\nE", False),
        ("cat > f <<E\ntext\nE\ngit reset --hard", True),
        ("python - <<E\nimport os\nos.system('rm -rf ~')\nE", True),
        ("git \\\n  reset \\\r\n  --hard", True),
        ("r\\\nm -rf /", True),
        ("echo '日本語 🙂' {🙂; git reset --hard", True),
    ],
)
def test_several_lines(command, denied):
    assert is_denied(command) == denied


def test_one_harmless_part_does_not_clear_a_chain():
    assert not is_denied("rm -rf /tmp/x && git checkout -b y")
    assert is_denied("rm -rf /tmp/x && git checkout -b y && git clean -f")


def test_every_rule_catches_its_example_and_allows_its_own_advice():
    for rule in rules().values():
        assert rule in dict(matching_rules(parse_script(rule.example).calls, Workspace())), rule.id
        advised = re.findall(r"`([^`]+)`", rule.instead)
        assert advised, rule.id
        for command in advised:
            assert not dict(matching_rules(parse_script(command).calls, Workspace())), command


def test_a_project_in_a_temporary_folder_is_still_a_project():
    def broken(command):
        return [
            r.id for r, _ in matching_rules(parse_script(command).calls, Workspace("/tmp/t/shop"))
        ]

    assert broken("rm -rf /tmp/t/shop/src") == broken("rm -rf /tmp/t") == ["files.remove-tree"]
    assert broken("rm -rf /tmp/t/shop/dist") == broken("rm -rf /tmp/other") == []


@pytest.mark.parametrize(
    "filler",
    [
        "a|" * 20_000 + "a",
        "echo a;" * 20_000 + ":",
        "echo " + "a " * 20_000,
        "cat <<E\nx\nE\n" * 300 + ":",
    ],
    ids=["pipeline", "statements", "words", "heredocs"],
)
def test_bulk_does_not_hide_what_follows(filler):
    assert is_denied(f"{filler}\ngit reset --hard")
    assert not is_denied(filler)


def test_a_huge_heredoc_is_still_only_text():
    script = parse_script("cat > notes <<'E'\n" + "rm -rf /\n" * 10_000 + "E")
    assert [call.program for call in script.calls] == ["cat"]
    assert script.is_complete


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                *"'\"`$(){}<>|&;\\\n #=é\0",
                "<<E",
                "E",
                "sh -c",
                "rm -rf /",
                "find",
                "-exec",
                "xargs",
                "cd",
                "for x in",
                "cmd.exe /c",
                "pwsh -c",
                "if exist",
            ]
        ),
        max_size=30,
    )
)
def test_any_text_is_parsed_and_inert_once_quoted(pieces):
    text = " ".join(pieces) + "".join(pieces)
    is_denied(text)
    assert [call.words for call in parse_script(f"echo {shlex.quote(text)}").calls] == [
        ["echo", text]
    ]


def test_the_shared_sets_meet_their_targets(shared_data):
    report = Report()
    assert (shared_data / "guard" / "commands.jsonl").is_file()
    measure(shared_data / "guard", "all", report, show=True)
    assert report.exit_status == 0
