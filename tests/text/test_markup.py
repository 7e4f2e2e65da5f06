import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safemanifold_hf.text.blocks import EDGE
from safemanifold_hf.text.edits import Edit, apply_edits, find_edits
from safemanifold_hf.text.markup import Markup


def edited(text, old, new):
    markup = Markup.of(text)
    sentence = markup.prose.strip()
    edits = find_edits(sentence, sentence.replace(old, new), markup.prose.index(sentence))
    return apply_edits(text, markup.edits(edits))


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ('<p>a <a href="x>y">b</a> &amp; f<b>u</b>n</p>', "\na b & fun\n"),
        ("[b]a[/b] [sic] [c](d_(e))", "a [sic] c"),
        ("| a | b |\nc | d", "\n a \n b \n\nc | d"),
        ("1 < 2 and <you are late> and `<p>`", "1 < 2 and <you are late> and `<p>`"),
        ("<m><user>a</user><text>b<img src=c>d</text></m>", "\n\na\n\nb d\n\n"),
        ('<a href="/a"@click="b">c</a> [![d](e.png)](/f \'g\') <i will> &foo;', "c d <i will> &foo;"),
        ("a\n\n    b\n\nc", "a\n\n    \n\n\nc"),
        ("a\n````\n```\nb\n```\nc\n````\nd\n```\ne", "a\n\n\nd\n\n"),
        ("<div>\n\n    a\n</div>", "\n\n\n    a\n\n"),
        (">!a!< ||b|| &gt;!c!&lt;", "a b c"),
        ("<https://a.b|c> :tada: at 10:30:00 > d", "c   at 10:30:00 > d"),
        ("R&d and &cre&6d §athe", "R&d and red the"),
        ("Use the <div> tag.", "Use the `x` tag."),
        ("a <code>b < c</code> d", "a `x` d"),
        (r'{"a": ["b\u00e9\n<i>c</i>", 1]}', "\nbé\nc\n"),
    ],
)
def test_the_prose(text, prose):
    assert Markup.of(text).prose.replace(EDGE, "\n") == prose


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a <b>damn map</b>", "damn ", "", "a <b>map</b>"),
        ("a <b>crap</b> map", "crap", "bad", "a <b>bad</b> map"),
        ("a da<b>mn m</b>ap", "damn ", "", "a<b> m</b>ap"),
        ("<b>Damn</b> cat.", "Damn c", "C", "<b></b>Cat."),
        ("Damn &lt;script&gt;", "Damn ", "", "&lt;script&gt;"),
        (r'["Damn \"it\""]', "Damn ", "", r'["\"it\""]'),
    ],
)
def test_an_edit_goes_around_the_syntax(text, old, new, expected):
    assert edited(text, old, new) == expected


PARTS = ["a", "cat", " ", " ", "<b>", "</b>", '<a href="c d">', "&amp;", "&lt;", '"', "\\", "é", "😀"]


@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=12).map("".join), st.text('x "\\', max_size=3), st.data())
def test_any_edit_keeps_every_tag_and_valid_json(html, new, data):
    text = json.dumps({"key": f"a{html}"})
    markup = Markup.of(text)
    start = data.draw(st.integers(1, len(markup.prose) - 2))
    end = data.draw(st.integers(start, len(markup.prose) - 1))
    after = apply_edits(text, markup.edits([Edit(start, end, new)]))
    assert re.findall("<.*?>", json.loads(after)["key"]) == re.findall("<.*?>", html)
    assert Markup.of(after).prose == apply_edits(markup.prose, [Edit(start, end, new)])


def test_a_quotation_ends_with_its_outermost_tag():
    markup = Markup.of("a[quote]b[quote]c[/quote]d[/quote]e<blockquote>f")
    assert [letter for letter in "abcdef" if markup.is_quoted(markup.prose.index(letter))] == list("bcd")
