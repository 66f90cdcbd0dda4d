"""Interpreting a message's intent. The composer previews the result, and `sending` acts on it."""

from dataclasses import dataclass

from agents.access import access_agent, name_key
from agents.models import Agent
from inbox.intent_parser import parse_intent
from inbox.intent_parser.memories import memory_ids_in
from inbox.models import Intent
from inbox.requests import pending_request, plan_refusal
from projects.access import Actor
from projects.errors import Invalid
from projects.models import User
from projects.validation import quoted
from thyma.shared.text.mail import describe_work

REQUEST_INTENTS = (Intent.TIDY, Intent.COMPACT, Intent.CUES)


@dataclass(frozen=True)
class Interpretation:
    intent: Intent
    # One sentence for the sender.
    summary: str
    # The agent that a request is for.
    agent: Agent | None = None
    topic: str = ""
    memory_ids: tuple[str, ...] = ()
    # True if the message contains nothing else, so that its recipient need not read it.
    is_whole_message: bool = False


def interpret(
    actor: Actor, recipient: Agent | User, text: str, intent: Intent | None = None
) -> Interpretation:
    """Work out what a message asks for. An explicit `intent` overrides the parsed one."""
    plain = f"A plain message for {recipient}."
    agent = recipient if isinstance(recipient, Agent) else None
    if intent in REQUEST_INTENTS and agent is None:
        raise Invalid(
            f"{recipient} is a person. Only an agent can be asked to {describe_work(intent)}."
        )
    if intent == Intent.MESSAGE or not (agent or intent):
        return Interpretation(Intent.MESSAGE, plain)

    parsed = parse_intent(text, addressee=str(recipient))
    matching = parsed if parsed and intent in (None, Intent(parsed.intent)) else None
    is_whole_message = bool(matching and matching.is_whole_message)
    is_explicit = intent is not None
    intent = intent or (Intent(parsed.intent) if parsed else Intent.MESSAGE)
    if intent == Intent.FIND:
        topic = matching.topic if matching else text
        summary = f"Thyma answers at once, with the memories about {quoted(topic)}."
        return Interpretation(intent, summary, topic=topic, is_whole_message=is_whole_message)
    if intent == Intent.OPEN:
        if not (memory_ids := memory_ids_in(text)):
            raise Invalid("To open a memory, put its ID in the message: thyma-mem-…")
        summary = f"Thyma answers at once, with the full text of {', '.join(memory_ids)}."
        return Interpretation(
            intent, summary, memory_ids=memory_ids, is_whole_message=is_whole_message
        )
    if intent == Intent.MESSAGE or agent is None:
        return Interpretation(Intent.MESSAGE, plain)

    target = agent
    if parsed and parsed.target and name_key(parsed.target) != agent.key:
        if agent.is_coordinator:
            target = access_agent(actor, parsed.target)
        elif is_explicit:
            is_whole_message = False
        else:
            return Interpretation(
                Intent.MESSAGE, f"{plain} Only the coordinator passes requests on."
            )
    summary = describe_request(actor, target, intent, relayed=target != agent)
    return Interpretation(intent, summary, agent=target, is_whole_message=is_whole_message)


def describe_request(actor: Actor, agent: Agent, kind: str, *, relayed: bool = False) -> str:
    on_behalf = ", on your behalf" if relayed else ""
    summary = f"A request for {agent} to {describe_work(kind)}{on_behalf}."
    if refusal := plan_refusal(actor.project, kind):
        return f"{summary} It will fail: {refusal}"
    if pending_request(agent, kind):
        return f"{summary} One is pending already, and this joins it."
    return summary
