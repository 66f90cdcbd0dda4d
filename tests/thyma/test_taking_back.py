"""A machine's hooks know at once what its own commands took back."""

from tests.support.reporting import correct


def test_commands_that_change_a_correction_refresh_the_local_copy(alone, api):
    def is_in_copy():
        return bool(alone.files_containing("quillon"))

    rule = correct(api, "make quillon")
    alone("corrections")
    assert is_in_copy()
    for words, expected in [
        (("undo", rule["change"]), False),
        (("restore", rule["id"]), True),
        (("delete", rule["id"]), False),
        (("undo",), True),
        (("edit", rule["id"], "--private"), False),
    ]:
        alone(*words)
        assert is_in_copy() == expected, words
