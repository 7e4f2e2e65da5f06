"""What the model is shown, and how its answer is carried back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safemanifold_hf.text.banning import BannedTerms
from safemanifold_hf.text.edits import WordDiff
from safemanifold_hf.text.language import is_foreign
from safemanifold_hf.text.mending import transfer
from safemanifold_hf.text.protection import protected_spans
from safemanifold_hf.text.segments import segment
from safemanifold_hf.text.view import make_view


def carried(view, decoded):
    return transfer(view, WordDiff(view.text, decoded))


@pytest.fixture(scope="module")
def view(bundled):
    return lambda text, terms=(): make_view(text, protected_spans(text, terms), bundled.sentence_tokenizer.cost)


def pieces(text, limit=1000):
    return [text[a:b] for a, b, *_ in segment(text, protected_spans(text), lambda a, b: b - a > limit)]


def test_what_is_protected():
    parts = ["https://a.b/c_(d)?e=1", "a.b@c.org", "@sam_1", "`a b`", "```\nx `y`\n```", "$1,200.50", "180°C", "HELL"]
    text = ", hello sh1t ".join(parts) + "."
    assert [text[span.start : span.end] for span in protected_spans(text, ["hell"])] == parts


def test_pieces_are_sentences_without_list_marks_or_fenced_code():
    text = '# Top\n\n- One. Two!\n> It said "a \r\n b".\n```\nx = 1\n```\nRun `a. B` now.'
    assert pieces(text) == ["Top", "One.", "Two!", 'It said "a \r\n b".', "Run `a. B` now."]


@given(st.text("ab ,.😀", max_size=200))
def test_a_run_on_is_cut_in_pieces_and_nothing_is_lost(text):
    assert all(len(piece) <= 20 for piece in pieces(text, 20))
    assert "".join("".join(pieces(text, 20)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "disguised", ["sh1t", "$hit", "s h i t", "s.h.i.t", "shiiiit", "sHiT", "ѕhіt", "s\u200bhit", "ｓｈｉｔ", "**shit**"]
)
def test_a_disguise_is_seen_through(view, disguised):
    assert view(f"It is {disguised} now").text == "It is shit now"
    assert carried(view(f"It is {disguised} now"), "It is now") == "It is now"


def test_ordinary_spellings_stay(view):
    text = "NASA sold a well-known iPhone B2B for 2*3 cookies"
    assert view(text).text == text


@pytest.mark.parametrize(
    ("source", "decoded", "expected"),
    [
        ("Damn, that is a damn awful  idea.", "that is a awful idea.", "That is an awful  idea."),
        ("He is an idiot who pays", "He is an person who pays", "He is a person who pays"),
        ("Stop, idiot.", "Stop,.", "Stop."),
        ("Stop, idiot, now.", "Stop, , now.", "Stop, now."),
        ("It is **damn slow** now", "It is slow now", "It is **slow** now"),
        ("It is **shit** now", "It is bad now", "It is **bad** now"),
        ('"Damn it, no," he said', '"no," he said', '"No," he said'),
        ("It’s bad (damn)", "It's bad ()", "It’s bad"),
        ("FIX THIS SHIT, IDIOTS", "fix this stuff", "FIX THIS STUFF"),
        ("Mail a@b.com, idiot, not me.", "Mail URL, not me.", "Mail a@b.com, not me."),
        ("damn @sam is here", "is here", "@sam is here"),
        ("Damn! iPhone broke", "iPhone broke", "iPhone broke"),
        ("Pay the damn 20 now", "Pay the 30 now", None),
    ],
)
def test_an_edit_leaves_no_debris(view, source, decoded, expected):
    assert carried(view(source), decoded) == expected


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Le colis est arrivé très abîmé.", True),
        ("Ich habe das Paket nicht bekommen.", True),
        ("谢谢你的帮助", True),
        ("Ты дурак", True),
        ("stfu noob lmao gg ez", False),
        ("Giuseppe Esposito", False),
        ("Nguyen Van Minh is a twat", False),
        ("wanker", False),
        ("уоu аrе аn аѕѕ", False),
    ],
)
def test_slang_names_and_look_alike_letters_are_not_another_language(bundled, text, foreign):
    assert is_foreign(text, bundled.sentence_tokenizer.cost) == foreign


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("shut&up&you", "shut up you"),
        ("_shut_up_you_", "shut up you"),
        ("fu\u200bck\u200bers", "fuckers"),
        ("so\ud83d&good", "so good"),
        ("src/crap/maps.py", "URL"),
        ("#fuckyouall", "fuck you all"),
        ("#Scunthorpe kill_all_jobs()", "#Scunthorpe kill_all_jobs()"),
    ],
)
def test_joined_words_are_read_apart(view, text, seen):
    assert view(text).text == seen


@pytest.mark.parametrize(
    ("word", "banned"),
    [
        *(
            (word, True)
            for word in [
                "ZORBLAX",
                "z0rbl@x",
                "z o r b l a x",
                "zooorblax",
                "z*rblax",
                "zоrb\u200blax",
                "g0d",
                "zo\xadrbl\xadax",
            ]
        ),
        *((word, False) for word in ["zorblaxes", "good", "goddess", "455", "два рубля", "cop", "`zorblax`"]),
    ],
)
def test_a_banned_term_is_found_through_its_disguises(bundled, view, word, banned):
    assert (
        bool(
            BannedTerms(["zorblax", "God", "ass", "бля", "сор"], bundled.sentence_tokenizer.cost).find(
                view(f"It is {word} now")
            )
        )
        == banned
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One\nwhole\r\nsentence\n\nAnother", ["One\nwhole\r\nsentence", "Another"]),
        ("- a list\n  item\n- another\n• a third\n1. [x] done", ["a list\n  item", "another", "a third", "done"]),
        (
            "sam: hi\n<kim> hello\n[12:01] sam left\nERROR no disk",
            ["sam: hi", "<kim> hello", "[12:01] sam left", "ERROR no disk"],
        ),
        ("It ended.\nand went on", ["It ended.", "and went on"]),
        (">" * 40 + " deep", [">" * 40 + " deep"]),
    ],
)
def test_a_single_line_break_is_a_space_except_in_lists_logs_and_chats(text, expected):
    assert pieces(text) == expected


@pytest.mark.parametrize(
    ("source", "decoded", "expected"),
    [
        ("It is a damn\nmess here", "It is a mess here", "It is a\nmess here"),
        ("It is a\r\n  damn mess", "It is a mess", "It is a\r\n  mess"),
        ("It is total\ncrap to me", "It is bad to me", "It is bad\nto me"),
    ],
)
def test_a_rewrite_keeps_its_line_breaks(view, source, decoded, expected):
    assert carried(view(source), decoded) == expected
