from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from memories.models import Memory
from thyma_web.views.markup import difference, excerpt, markdown, prose

PIECES = [*"<>&\"'`*_[]()!|:\n aß", "<script>", "](javascript:x)", "](/p/x)", "&amp;", "http://a.b"]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def tree(html):
    return BeautifulSoup(f"<pre>{html}</pre>", "html.parser").pre


@given(texts)
def test_markdown_makes_only_harmless_elements(text):
    for element in tree(markdown(text)).find_all():
        assert element.name not in ("script", "img")
        assert element.attrs.keys() <= {"href", "rel", "class", "title"}
        assert element.get("href", "http:").startswith(("http:", "https:", "mailto:"))


def test_markdown_renders_structure_but_fetches_nothing():
    source = (
        "# Top\n\n|a|\n|-:|\n|**b**|\n\n![x](http://a.b/i.png) [y](javascript:z) [w](/sign-out)"
    )
    page = tree(markdown(source))
    assert (page.h2.text, page.td.strong.text, page.td.attrs) == ("Top", "b", {})
    assert [link["href"] for link in page.select("a, img")] == ["http://a.b/i.png"]


@given(texts, st.lists(st.sampled_from(PIECES), max_size=3))
def test_plain_text_loses_nothing_but_its_backticks(text, words):
    def letters(shown):
        return "".join(shown.replace("`", "").split())

    for html in (prose(text), excerpt(Memory(body=text), words)):
        assert {element.name for element in tree(html).find_all()} <= {"code", "mark"}
        assert letters(tree(html).text) == letters(text)


@given(texts, texts)
def test_a_difference_holds_both_texts(old, new):
    for dropped, kept in (("ins", old), ("del", new)):
        page = tree(difference(old, new))
        for element in page.select(dropped):
            element.decompose()
        assert page.text == kept
