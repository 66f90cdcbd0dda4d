"""What a `user_id` may be. It is never trimmed, folded or redacted: two could become one."""

import re

MAX_USER_ID_LENGTH = 200
# U+FFFD is what any undecodable bytes turn into, so it could stand for several IDs.
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")


def user_id_problem(user_id: str) -> str | None:
    if not user_id.strip():
        return "It is empty. Leave it out to mean the project's own memories."
    if len(user_id) > MAX_USER_ID_LENGTH:
        return f"It has {len(user_id):,} characters; the limit is {MAX_USER_ID_LENGTH}."
    if _FORBIDDEN.search(user_id):
        return "It holds a control character, or bytes that are not UTF-8."
    return None
