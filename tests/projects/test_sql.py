from projects.sql import array, rows


def test_a_statement_that_recurs_is_kept_prepared_and_its_values_stay_values(team):
    sql = "SELECT %s::text, %s::bigint[] /* recurs */"
    for text in ("it's", "100%s", "'; --", "$1"):
        assert rows(sql, [text, array([1, 2])]) == [(text, [1, 2])]
    prepared = rows("SELECT statement FROM pg_prepared_statements", [])
    assert ("SELECT $1::text, $2::bigint[] /* recurs */",) in prepared
