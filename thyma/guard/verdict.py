"""Checking a command line against the built-in rules and what the project has learned."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from thyma.guard.cache import GuardCache
from thyma.guard.destructive import matching_rules
from thyma.guard.failures.index import PastFailure
from thyma.guard.failures.steps import Step, steps_of, with_chain
from thyma.guard.mentions import Mentions
from thyma.guard.paths import Workspace
from thyma.guard.proof.losses import Losses
from thyma.guard.proof.own_work import OwnWork
from thyma.guard.proof.prover import Prover
from thyma.guard.shell.calls import Call
from thyma.guard.shell.parser import Script, parse_script
from thyma.guard.terms import active_words, uses
from thyma.guard.vocabulary import Vocabulary
from thyma.shared.guard.corrections import Correction
from thyma.shared.guard.importance import NEUTRAL_SEVERITY, importance
from thyma.shared.guard.modes import WHOLE_GUARD, LearnedSource, Mode, mode_of
from thyma.shared.guard.tools import term_words
from thyma.shared.text.display import age, counted, one_line, printable, shorten
from thyma.shared.text.redaction import redact

RULE = "rule"
MAX_FINDINGS_SHOWN = 3
# A longer command is still checked, but it is neither captured nor compared with past failures.
MAX_CAPTURED_LENGTH = 32_000
_MAX_LEARNED_CALLS = 100
# Failures and memories rank by importance, which is about 0 to 1, so these come first.
_CORRECTION_RANK, _RULE_RANK, _VOCABULARY_RANK = 4.0, 3.0, 2.0
_TOO_LONG = "This command is too long or too deeply nested to check in full."


@dataclass(frozen=True)
class Finding:
    # "rule", or a `LearnedSource`.
    source: str
    # A rule's ID, a memory's ID or a preferred term. Empty until the server has assigned an ID.
    name: str
    mode: Mode
    text: str
    rank: float
    # Equal for findings that say the same thing, so that the agent is warned only once.
    gist: str
    # A failure's key, which identifies it to the server before it has an ID.
    key: str = ""


@dataclass
class GuardEnvironment:
    """The folder that a command will run in, and the guard's data for it."""

    root: Path
    folder: Path
    home: str
    vocabulary: Vocabulary
    cache: GuardCache | None = None
    # Mentions just fetched from the server. They replace the local copy's.
    mentions: Mentions | None = None
    # The instruction files that the agent has. Notes seeded from them tell it nothing new.
    loaded: frozenset[str] = frozenset()
    # What the user asked for in this session only.
    session_corrections: Sequence[Correction] = ()
    # Called only for a proof, which few commands need.
    load_own_work: Callable[[], OwnWork] = OwnWork
    # False if the coding tool's shell may be in another folder by now.
    is_folder_certain: bool = True
    reads_disk: bool = True
    workspace: Workspace = field(init=False)

    def __post_init__(self) -> None:
        self.workspace = Workspace(str(self.root), self.home)

    def parse(self, command: str) -> Script:
        return parse_script(command, self.workspace.shorten(str(self.folder)))

    def prover(self, script: Script) -> Prover | None:
        if not self.reads_disk:
            return None
        start = self.folder if self.is_folder_certain else None
        return Prover(script, start, self.workspace, Losses(self.workspace, self.load_own_work))

    def steps(self, command: str, script: Script | None = None) -> list[Step]:
        """The command's steps after redaction, so that they match those of a stored failure."""
        if len(command) > MAX_CAPTURED_LENGTH:
            return []
        clean = printable(redact(command).text)
        calls = (script if script and clean == command else self.parse(clean)).calls
        return steps_of(calls[:_MAX_LEARNED_CALLS], self.workspace)


def verdict_of(findings: list[Finding]) -> str:
    if not findings:
        return "allow"
    return Mode.DENY if findings[0].mode.stops else Mode.WARN


def judge_command(
    command: str, guard_env: GuardEnvironment, script: Script | None = None
) -> list[Finding]:
    """Return the findings: denials first, then questions, then by rank."""
    script = script or guard_env.parse(command)
    cache = guard_env.cache
    modes = cache.modes if cache else {}
    corrections = cache.corrections if cache else {}
    calls = {call: active_words(call) for call in script.calls[:_MAX_LEARNED_CALLS]}
    learned = {kind: mode_of(kind, Mode.WARN, modes) for kind in LearnedSource}
    found = [
        *_rule_findings(script, guard_env, modes),
        *_correction_findings(
            calls, corrections, guard_env.session_corrections, learned[LearnedSource.CORRECTIONS]
        ),
        *_vocabulary_findings(
            calls, guard_env.vocabulary, corrections, learned[LearnedSource.VOCABULARY]
        ),
    ]
    if cache:
        for step in with_chain(guard_env.steps(command, script)):
            if failure := cache.failures.find_similar(step):
                found.append(_failure_finding(failure, step, learned[LearnedSource.FAILURES]))
        mentions = guard_env.mentions or cache.mentions
        found += _mention_findings(
            calls, mentions, guard_env.loaded, learned[LearnedSource.MEMORIES]
        )
    distinct = {each.gist: each for each in reversed(found) if each.mode is not Mode.OFF}
    return sorted(distinct.values(), key=lambda each: ([*Mode].index(each.mode), -each.rank))


def _rule_findings(
    script: Script, guard_env: GuardEnvironment, modes: Mapping[str, str]
) -> Iterator[Finding]:
    seen, prover = set(), guard_env.prover(script)
    losses = prover.found if prover else {}
    for rule, call in matching_rules(script.calls, guard_env.workspace, prover):
        if rule.id not in seen:
            seen.add(rule.id)
            command = " ".join(
                shlex.quote(word[:2000]) if " " in word else word[:2000] for word in call.words[:40]
            )
            command += "".join(f" > {path[:200]}" for path in call.overwrites[:1])
            shown = shorten(redact(command).text, 100)
            loss = shorten(one_line(redact(losses.get(call, "")).text), 200)
            parts = (f"`{shown}` {rule.reason}.", loss, rule.instead, f"({rule.id})")
            text = " ".join(filter(None, parts))
            yield Finding(RULE, rule.id, mode_of(rule.id, rule.mode, modes), text, _RULE_RANK, text)
    if not script.is_complete and modes.get(WHOLE_GUARD) != Mode.OFF:
        yield Finding(RULE, "", Mode.WARN, _TOO_LONG, 0, _TOO_LONG)


def _obeys(call: Call, correction: Correction, wrong: list[str]) -> bool:
    """Whether the call uses the right term: `uv pip install` obeys "use uv instead of pip"."""
    right = term_words(correction.right or "")
    if right == wrong:
        # The terms differ only in letter case, so only the exact spelling is wrong.
        spelled = {call.program, *call.words}
        return not spelled >= {*str(correction.wrong).split()} - {*str(correction.right).split()}
    if not right or {*right} <= {*wrong}:
        return False
    return any(uses(each, active_words(each), right) for each in {call, call.outermost})


def _violated(
    calls: Mapping[Call, list[str]], corrections: Iterable[Correction]
) -> list[Correction]:
    all_words = {
        word for call, words in calls.items() for word in (*words, call.words[0].casefold())
    }
    return [
        correction
        for correction in corrections
        if any(
            (wrong[0] in all_words or wrong[0].startswith("-"))
            and uses(call, words, wrong)
            and not _obeys(call, correction, wrong)
            for wrong in correction.avoided_words
            for call, words in calls.items()
        )
    ]


def _correction_findings(
    calls: Mapping[Call, list[str]],
    project_corrections: Mapping[Correction, str],
    session_corrections: Sequence[Correction],
    mode: Mode,
) -> Iterator[Finding]:
    # Scoped and session corrections only warn: only the agent can tell whether they apply.
    warn_only = Mode.WARN if mode.stops else mode
    asked_for = {each.right.casefold() for each in session_corrections if each.right}
    for correction in _violated(calls, project_corrections):
        if mode is Mode.WARN and asked_for.intersection(map(str.casefold, correction.avoided)):
            continue
        memory_id = project_corrections[correction]
        gist = " ".join([correction.then, *_overruling(correction, project_corrections)])
        text = f"{one_line(gist)} ({memory_id})" if memory_id else one_line(gist)
        own_mode = warn_only if correction.scope else mode
        yield Finding(LearnedSource.CORRECTIONS, memory_id, own_mode, text, _CORRECTION_RANK, gist)
    for correction in _violated(calls, session_corrections):
        summary = one_line(correction.summary).replace("never", "do not", 1)
        text = f"Earlier in this session the user said: {summary}."
        yield Finding(LearnedSource.CORRECTIONS, "", warn_only, text, _CORRECTION_RANK, text)


def _overruling(correction: Correction, corrections: Iterable[Correction]) -> Iterator[str]:
    """Describe the corrections that forbid the term that this one recommends."""
    for each in corrections:
        forbids = each.wrong and each.wrong.casefold() == (correction.right or "").casefold()
        if forbids and each != correction:
            is_same_speaker = not (each.reported_by or correction.reported_by)
            yield f"They also said: {each.summary}." if is_same_speaker else each.then


def _vocabulary_findings(
    calls: Mapping[Call, list[str]],
    vocabulary: Vocabulary,
    corrections: Mapping[Correction, str],
    mode: Mode,
) -> Iterator[Finding]:
    for call, words in calls.items():
        for term, concept in vocabulary.matches(words):
            # A user's correction wins, whether it agrees with the vocabulary or not.
            is_corrected = any(each.names(term) for each in corrections)
            preferred = term_words(concept.preferred)
            obeys = call.wrapper and uses(call.outermost, active_words(call.outermost), preferred)
            if not (is_corrected or obeys or words[: len(preferred)] == preferred):
                gist = one_line(f"This project uses `{concept.preferred}`, not `{term}`.")
                text = " ".join(
                    filter(None, [gist, redact(concept.note).text, f"({one_line(concept.file)})"])
                )
                name = redact(one_line(concept.preferred)).text[:200]
                yield Finding(LearnedSource.VOCABULARY, name, mode, text, _VOCABULARY_RANK, gist)


def _failure_finding(failure: PastFailure, step: Step, mode: Mode) -> Finding:
    when = age(datetime.fromtimestamp(failure.failed_at, UTC))
    times = f"{counted(failure.times, 'time')}, last {when}" if failure.times > 1 else when
    why = shorten(failure.output, 160)
    parts = [
        f"`{shorten(failure.command, 120)}` failed {times} (exit code {failure.exit_code})"
        + (f": {why.rstrip('.')}." if why else "."),
        failure.fix and f"What worked afterwards: `{shorten(failure.fix, 200)}`.",
        failure.id and f"({failure.id})",
    ]
    text = " ".join(filter(None, parts))
    rank = failure.importance + (0.2 if failure.key == step.key else 0)
    gist = failure.key + failure.fix_key
    return Finding(LearnedSource.FAILURES, failure.id, mode, text, rank, gist, failure.key)


def _mention_findings(
    calls: Mapping[Call, list[str]], mentions: Mentions, loaded: frozenset[str], mode: Mode
) -> Iterator[Finding]:
    for call, words in calls.items():
        for each in mentions.of(call, words):
            if mode is Mode.WARN and not loaded.isdisjoint(each.loaded_with):
                continue
            seconds = (datetime.now(UTC) - datetime.fromisoformat(each.updated_at)).total_seconds()
            severity = 1 if each.pinned else NEUTRAL_SEVERITY
            rank = importance(severity=severity, repeats=1, age_seconds=seconds, has_fix=True)
            text = f"{each.excerpt} ({each.id})"
            gist = each.id + each.updated_at
            yield Finding(LearnedSource.MEMORIES, each.id, mode, text, rank, gist)
