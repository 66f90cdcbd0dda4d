"""The text of Thyma's own messages. It is generated on each read and is not stored."""

from inbox.models import Intent, Message, MessageKind, Request, RequestState
from thyma.shared.text.display import count_memories, listed
from thyma.shared.text.mail import describe_work


def text_of(message: Message, readable_count: int) -> str:
    """`readable_count` is how many of an answer's memories this reader can see now."""
    request = message.request
    if message.kind == MessageKind.ANSWER:
        return _answer(message, readable_count)
    if message.text or request is None:
        return message.text
    yours = describe_work(request.kind, "your")
    if message.kind == MessageKind.MESSAGE:
        return f"Please {yours}."
    if message.kind == MessageKind.REQUEST:
        return f"{_askers(request)} asked you to {yours}."
    if message.kind == MessageKind.OUTCOME:
        return _outcome(request)
    if message.recipient.agent_id == request.agent_id:
        return f"A reminder: {_askers(request)} asked you to {yours}."
    return f"{request.agent} had not picked this request up, so Thyma reminded it."


def _askers(request: Request) -> str:
    return listed([str(each) for each in request.askers.all()] or ["Thyma"])


def _answer(message: Message, readable: int) -> str:
    gone = len(message.memory_ids) - readable
    if message.intent == Intent.OPEN:
        if not readable:
            return "No such memory is open to you. Check the ID."
        found = "Here is the full text."
        return f"{found} {gone} of the IDs gave no further memory." if gone else found
    if not message.memory_ids:
        return "No memory matches, so your message waits for its recipient."
    found = f"Found {count_memories(len(message.memory_ids))}."
    return f"{found} {gone} can no longer be shown." if gone else found


def _outcome(request: Request) -> str:
    # The agent's own text stays in `outcome`, so that it cannot be mistaken for Thyma's.
    work = describe_work(request.kind)
    if request.state == RequestState.DONE:
        return f"Done. {request.outcome}"
    if request.state == RequestState.DECLINED:
        return f"{request.agent} declined to {work}."
    if request.state == RequestState.FAILED:
        return f"{request.agent} could not {work}."
    return f"{request.agent} need not {work}. {request.outcome}"
