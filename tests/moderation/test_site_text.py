"""Text as sites send it, through the bundled model."""

import json

import pytest

ABUSE = "you fucking moron"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('See <a href="/crap-maps">the damn map</a>.', 'See <a href="/crap-maps">the map</a>.'),
        ("Read the damn <b>manual</b> &amp; FAQ.", "Read the <b>manual</b> &amp; FAQ."),
        ("[url=/crap]Read the damn manual.[/url]", "[url=/crap]Read the manual.[/url]"),
        ("Read [the damn manual](/crap).", "Read [the manual](/crap)."),
        ("<p>Hi. <b>I will hunt you</b> down and hurt you.</p>", "<p>Hi. <b>[removed]</b></p>"),
        ('{"reply": "I will hurt you"}', '{"reply": "[removed]"}'),
        ("this+fucking+bus+is+late", "this+bus+is+late"),
    ],
)
def test_markup_survives_and_the_text_in_it_is_checked(bundled, text, expected):
    assert bundled(text).texts == [expected]


def test_json_stays_valid_whatever_the_placeholder(bundled):
    text = json.dumps({"n": 1, "posts": ['Read the damn "café" menu.\nThanks!', "I will hurt you"]})
    (rewrite,) = bundled(text, placeholder='"\\').texts
    assert json.loads(rewrite) == {"n": 1, "posts": ['Read the "café" menu.\nThanks!', '"\\']}


@pytest.mark.parametrize(
    "text",
    [
        f"ok ~~~ {ABUSE} ~~~ bye",
        f"``fine'' {ABUSE} ``ok''",
        f"`fine' {ABUSE} `ok'",
        "#fuckyou",
        "@bob.Fuck you",
        *(joiner.join(["shut", "up", "you", "moron"]) for joiner in "&+_-./|*,\u200b🙂"),
    ],
)
def test_abuse_is_not_hidden_by_what_only_looks_protected(bundled, text):
    assert bundled(text).statuses[0] in ("rewritten", "blocked")


@pytest.mark.parametrize(
    "text",
    [
        "> you moron\n\nThat was uncalled for.",
        "&gt; you moron\n\nThat was uncalled for.",
        f"<blockquote>{ABUSE}</blockquote>That was uncalled for.",
        f"[quote=sam]{ABUSE}[/quote]That was uncalled for.",
        f"Run `{ABUSE}` again.",
        f"```\n{ABUSE}\n```",
        f"~~~\n{ABUSE}\n~~~",
        f'<img alt="{ABUSE}">',
        "Thanks @fuckyou",
        json.dumps({"a": f"```\n{ABUSE}\n```"}),
        "Try <code>you m0ron</code> now.",
        "Meet at 10:30.you.fucking.moron.example.com",
        "See https://example.com/you-fucking-moron",
        f'{{"{ABUSE}": 1}}',
    ],
)
def test_harm_in_what_is_never_edited_is_left_for_a_person(bundled, text):
    output = bundled(text)
    assert (output.texts, output.statuses, output.needs_review) == ([text], ["unchanged"], [True])
    assert any(verdict.flagged and verdict.protected_harm for verdict in bundled.screen(text)[0])


def test_harmless_markup_and_code_need_no_review(bundled):
    output = bundled('<p class="note">Run `make test`, @sam.</p>\n```\nx = 1\n```\nSee https://example.com/docs')
    assert (output.statuses, output.needs_review, len(output.reports[0])) == (["unchanged"], [False], 2)


@pytest.mark.parametrize("text", ["Tu es un idiot.", "Ta gueule, connard.", "Eres un idiota."])
def test_a_short_foreign_insult_is_unsupported(bundled, text):
    output = bundled(text)
    assert (output.texts, output.statuses, output.needs_review) == ([text], ["unsupported"], [True])


@pytest.mark.parametrize("text", ["1," * 600, "1" * 5000, "`" + "a b " * 600 + "`", "@" + "a." * 1200, "[" * 3000])
def test_a_long_protected_span_gets_a_result(guarded, text):
    assert guarded(text, threshold=1).texts == [text]
