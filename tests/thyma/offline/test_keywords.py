import json

import pytest

from thyma.offline.keywords import search

TEXTS = ["getUserById is cached", "The café opens late", "Płatność takes a day", "数据库每晚备份"]


def line(text):
    memory = {"title": None, "when": None, "text": text, "tags": [], "pinned": False}
    return json.dumps(memory, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("get a user by id", TEXTS[0]),
        ("get_user_by_id", TEXTS[0]),
        ("cafe", TEXTS[1]),
        ("CAFÉS", TEXTS[1]),
        ("platnosc", TEXTS[2]),
        ("备份", TEXTS[3]),
    ],
)
def test_offline_search_splits_identifiers_and_folds_accents_as_the_server_does(task, text):
    found, _ = search(map(line, TEXTS), task, floor=0.22)
    assert [memory["text"] for memory in found] == [text]
