"""The prompt hook: save corrections, and ask the agent about anything else worth remembering."""

import re
import shlex
import time
from dataclasses import dataclass

from thyma.guard.cache import guard_cache_for
from thyma.guard.corrections.prompts import MAX_PER_PROMPT, PromptReading, read_prompt
from thyma.guard.hook import sync_if_stale
from thyma.hooks.call import HookCall
from thyma.hosts.events import Answer, Moment
from thyma.offline import spool
from thyma.offline.delivery import Delivery, deliver
from thyma.shared.errors import Unreachable
from thyma.shared.guard.corrections import Correction
from thyma.shared.text.display import one_line


@dataclass(frozen=True)
class _Saved:
    correction: Correction
    personal: bool
    replaced: list[Correction]
    # The change that stored it, or None while it is queued.
    change: str | None

    @property
    def description(self) -> str:
        whom = "all your projects" if self.personal else "every agent of this project"
        replaces = (f"It replaces the earlier correction: {old.summary}." for old in self.replaced)
        return one_line(" ".join([f"{whom}: {self.correction.summary}.", *replaces]))

    @property
    def undo(self) -> str:
        if self.change:
            return f"thyma undo {self.change}"
        # Removing it would not bring the earlier one back.
        if self.replaced:
            earlier = shlex.quote(one_line(self.replaced[0].summary))
            return f"thyma corrections --add={earlier}{' --personal' if self.personal else ''}"
        term = self.correction.wrong or self.correction.right or ""
        return f"thyma corrections --remove={shlex.quote(term)}"


def capture_prompt(call: HookCall) -> Answer:
    event = call.event
    if event.moment is not Moment.PROMPT or call.is_duplicate or not event.is_from_user:
        return Answer()
    reading = read_prompt(event.prompt)
    _update_session_corrections(call, reading)
    if not (reading.standing or reading.should_ask_agent):
        return Answer()
    sync_if_stale(call)
    attempts = [_save(call, each, personal=each in reading.personal) for each in reading.standing]
    saved = [each for each in attempts if each]
    if not (saved or guard_cache_for(call.target).captures):
        _remember_for_session(call, reading.standing)
        return Answer(context="".join(call.if_unseen(_why_nothing_is_saved(call))))
    for_agent = [
        f"Thyma saved the user's correction ({each.correction.type}) for {each.description} "
        f"If they did not mean it as a standing rule, undo it with `{each.undo}`."
        for each in saved
    ]
    for_user = [f"Thyma saved for {each.description} Undo: {each.undo}" for each in saved]
    if saved and not call.host.shows_user_messages:
        for_agent.append("The user has not been told, so mention it in your reply.")
    if reading.should_ask_agent:
        call.session.lesson_due_at = time.time()
        for_agent.append(_worth_remembering(call))
    return Answer(context="\n".join(for_agent), user_message="\n".join(for_user))


def _worth_remembering(call: HookCall) -> str:
    agent = shlex.quote(call.session.agent)
    return (
        "Worth remembering? If the user just gave a rule, preference or decision that outlasts "
        f'this task, save it with its scope: `thyma practice {agent} --when "SITUATION" --then '
        f'"WHAT TO DO"`, or `thyma learn {agent} "FACT"`; add `--personal` if it holds in all '
        "their projects. If not, or if it is saved already, ignore this."
    )


def _why_nothing_is_saved(call: HookCall) -> str:
    if guard_cache_for(call.target).state.get("read_only"):
        reason = "this machine has read-only access to the project"
    else:
        reason = "this project is on Free, and saving needs Thyma Pro (see `thyma plan`)"
    return f"Thyma cannot save anything here: {reason}. If the user expects it to, tell them."


def _update_session_corrections(call: HookCall, reading: PromptReading) -> None:
    """Drop session corrections whose term the prompt names again, then add the new ones.

    The user has either changed their mind or repeated the correction.
    """
    call.session.corrections = [
        row
        for row in call.session.corrections
        if not _names(reading.text, row["wrong"] or row["right"])
    ]
    _remember_for_session(call, reading.temporary)


def _names(text: str, term: str) -> bool:
    """Whether the term is a word of its own, unlike `git` in "github", "git-lfs" or ".git"."""
    # Only ASCII letters continue a word, since Chinese and Japanese put no blank after a term.
    return bool(re.search(rf"(?ai)(?<![\w.-]){re.escape(term)}(?![\w-]|\.\w)", text))


def _remember_for_session(call: HookCall, corrections: list[Correction]) -> None:
    rows = [each.to_json() for each in corrections]
    call.session.corrections = [*call.session.corrections, *rows][-2 * MAX_PER_PROMPT :]


def _save(call: HookCall, correction: Correction, *, personal: bool) -> _Saved | None:
    """None if nothing was saved, as on the Free plan."""
    target = call.target
    cache = guard_cache_for(target)
    replaced = [
        old
        for old in cache.own_corrections(personal=personal)
        if correction.replaces(old) and old.summary.casefold() != correction.summary.casefold()
    ]
    body = {
        "agent": call.session.agent,
        "type": correction.type,
        "wrong": correction.wrong,
        "right": correction.right,
        "personal": personal,
    }
    # Queue it first, so that it keeps one ID and its order however the delivery goes.
    entry = spool.new_entry(
        target,
        "correction",
        body,
        by_tool=True,
        agent=call.session.agent,
        session=call.session.key,
    )
    spool.add(entry)

    def send() -> Delivery:
        if (delivery := deliver(target)).is_unreachable:
            raise Unreachable("The server did not answer.")
        return delivery

    try:
        delivery = call.server_state.with_timeout(send)
    except Unreachable:
        delivery = Delivery()
    change = delivery.changes.get(entry.id)
    if change or (entry.id not in delivery.settled and cache.captures):
        return _Saved(correction, personal, replaced, change)
    refused = delivery.settled.get(entry.id)
    # After a bug in the server it stays in the spool, which reports it and can retry it.
    if not (refused and refused.refusal and refused.refusal["code"] == "server_error"):
        spool.drop([entry.id])
    return None
