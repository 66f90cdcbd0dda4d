import pytest

from thyma.shared.text.personal_data import mask_personal_data

PERSONAL = """
4242424242424242 | 4242 4242 4242 4242 | 4242-4242-4242-4242 | 3782 822463 10005 | 078-05-1120
078051120 | 046 454 286 | 1234 5678 9012 | 123.456.789-09 | 19121212-1212 | 11010519491231002X
QQ 12 34 56 C | QQ123456C | 12345678Z | X1234567L | RSSMRA80A01H501U | ABCDE1234F | S1234567D
DE89 3704 0044 0532 0130 00 | a.b+c@mail.example.org | zoë@example.org
"""
ORDINARY = """
connect to 192.168.100.200:5432 | at 2026-03-04 11:02:17 | git@github.com:acme/shop.git
left-pad@1.3.0 | @types/node@latest | main.c:1234:56 | 3f786850e387550fdab836ed7e6dc881de23001b
port 54321 | 10.0.19045.1 | error TS2345 | 550e8400-e29b-41d4-a716-44665544000a
"""


def cells(table):
    return [cell for line in table.strip().splitlines() for cell in line.split(" | ")]


@pytest.mark.parametrize("form", ["error: {} is invalid", "id={}", '("{}")', "user_id:{}."])
def test_personal_data_is_masked_whole(form):
    for value in cells(PERSONAL):
        masked = mask_personal_data(form.format(value))
        assert masked in [form.format(f"[MASKED:{kind}]") for kind in ("number", "id", "email")]
        assert mask_personal_data(masked) == masked


def test_addresses_versions_and_hashes_stay():
    assert [text for text in cells(ORDINARY) if mask_personal_data(text) != text] == []
