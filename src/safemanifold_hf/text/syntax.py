"""Finding the syntax of HTML, BBCode, Markdown, Slack and game chat in a text."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from .blocks import EDGE, code_blocks
from .edits import Edit, Span, apply_edits
from .protection import protected_spans

INLINE_CODE = "`x`"  # stands in the prose for code between tags, or for a tag that is only talked about

_BLOCKS = "address|article|aside|blockquote|body|br|caption|center|dd|details|div|dl|dt|figcaption|figure|footer|h[1-6]"
_BLOCKS += (
    r"|head|header|hr|html|li|list|main|nav|ol|option|p|quote|section|summary|table|t[dhr]|tbody|thead|title|ul|\*"
)
_INLINE = (
    "a|abbr|b|big|cite|code|color|del|em|font|i|ins|mark|q|s|size|small|span|spoiler|strike|strong|sub|sup|time|tt"
)
_INLINE += "|u|url|wbr"
_OBJECTS = "img|input"
_KNOWN = f"{_BLOCKS}|{_INLINE}|{_OBJECTS}"
_TARGET = r"""\]\((?:[^\s()]|\([^\s()]*+\)){1,2000}+(?: ["'][^"'\n]{0,300}["'])?\)"""
_ATTRIBUTE = r"""(?:\s++|(?<=["']))[^\s"'<>/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>"']++))?"""
_MARKUP = re.compile(
    r"(?P<verbatim><(?P<element>code|kbd|pre|script|style)\b(?:(?!<(?P=element)).)*?</(?P=element)>"
    r"|\[(?P<bb_element>code|img)\b(?:(?!\[(?P=bb_element)).)*?\[/(?P=bb_element)\]|<!--(?:(?!<!--).)*?-->)"
    r"|(?P<link_start><(?:https?://|mailto:)[^\s<>|]{1,2000}+\|)(?=[^<>\n]{0,2000}+>)"  # Slack's
    r"|(?P<spoiler>(?:>|&gt;)!(?=.{1,2000}?!(?:<|&lt;))|!(?:<|&lt;)|(?<!\w)\|\|(?=\w)|(?<=[\w.!?])\|\|(?!\w))"
    rf"|</?(?P<html>[a-z][\w:-]*+)(?:{_ATTRIBUTE}){{0,50}}+\s*+/?>"
    rf"|(?P<link>!?\[(?=(?:[^\[\]\n]|\[[^\[\]\n]*+\])*+{_TARGET})|{_TARGET})"
    r"|(?P<definition>(?<![^\n])\[[^\[\]\n]++\]: ++(?=[^\s/]*+/)\S++)"
    r"|\[/?(?P<bbcode>[a-z]++|\*)(?:[= ][^\[\]\n]{0,2000}+)?\]"
    r"|(?P<entity>&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,30});)"
    r"|(?P<emoji>(?<!\w):(?=[\w+-]*?[a-z])[\w+-]{2,40}+:(?!\w))"
    r"|(?P<colour>(?-i:[&§][0-9a-fk-or]))"
    r"|(?P<link_end>>)"
    r"|(?P<cell>(?<!\\)\|)",
    re.IGNORECASE | re.DOTALL,
)
_BARE_TAG = re.compile(rf"(?i)</?(?:{_KNOWN})\s*/?>")
_TAG_NAME = re.compile(rf"(?i)[<\[]/?(?:{_KNOWN}|pre)(?![\w-])|\bhttps?:")
_PUNCTUATION = re.compile(r"""[<>\[\]{}()="/:|`~ ]+""")
_TABLE_ROW = re.compile(r"(?m)^[ \t]*\|(?!\|).*\|[ \t\r]*$")
_NAMED_TAG = re.compile(r"(?<=\w )<[^\s<>]+>(?: \w|[.,?]|$)")


class Syntax(NamedTuple):
    """`shown` is what a reader sees of it. A tag has its `name`, in lower case."""

    start: int
    end: int
    shown: str
    name: str = ""
    is_entity: bool = False


def find_syntax(text: str) -> list[Syntax]:
    """Return the blocks of code, and each piece of markup outside code, in order."""
    blocks = list(code_blocks(text))
    rest = apply_edits(text, [Edit(start, end, EDGE * (end - start)) for start, end in blocks])
    found = list(_inline(rest)) if re.search(r"[<\[&|§]|:\w", rest) else []
    bounds = [place for each in found for place in each[:2]]
    return sorted([*found, *(Syntax(*span, EDGE) for span in blocks if not _is_within(bounds, span[0]))])


def words_of(text: str, span: Span) -> str:
    """Return the writer's words in a piece of syntax. `&fool` may be a colour and then `ool`, or else one word."""
    own = text[slice(*span)]
    if own[0] in "&§" and len(own) == 2:
        return own[1] + re.findall(r"\w*", text[span[1] : span[1] + 40])[0] if own[1].isalpha() else ""
    return _PUNCTUATION.sub(" ", html.unescape(_TAG_NAME.sub(" ", own)))


def without_words(syntax: str, placeholder: str) -> str:
    """Return what stands for a piece of syntax that is blocked. A tag or a link stays whole, so that its end fits."""
    found = _MARKUP.fullmatch(syntax)
    if found and (found["html"] or found["bbcode"]) and (name := _TAG_NAME.match(syntax)):
        return name[0] + syntax[-1]
    return "]()" if found and found["link"] else "<" if syntax[0] + syntax[-1] == "<|" else placeholder


def _is_within(bounds: list[int], place: int) -> bool:
    return bisect_left(bounds, place + 1) % 2 == 1


def _inline(text: str) -> Iterator[Syntax]:
    """Words in angle brackets are not yet a tag, and `&c` is a colour only once one has begun a word."""
    protected = protected_spans(text)
    code = [place for span in protected if span.kind in ("code", "fence") for place in (span.start, span.end)]
    links = [place for span in protected if span.kind == "link" for place in (span.start, span.end)]
    rows = [place for row in _TABLE_ROW.finditer(text) for place in row.span()]
    closed = {name.lower() for name in re.findall(r"[<\[]/([\w:-]+)[>\]]", text)} | {"*"}
    in_link = in_spoiler = has_colours = False
    for found in _MARKUP.finditer(text):
        (start, end), name, shown = found.span(), (found["html"] or found["bbcode"] or "").lower(), None
        if _is_within(code, start):
            continue
        if found["entity"]:
            shown = character if len(character := html.unescape(found[0])) <= 2 else None
        elif found["verbatim"]:
            shown = "" if found[0].startswith("<!") else EDGE if "\n" in found[0] else INLINE_CODE
        elif found["link"] or found["link_start"] or (found["link_end"] and in_link):
            shown, in_link = "", bool(found["link_start"] or (in_link and found["link"]))
        elif found["spoiler"] and (in_spoiler or found[0][0] != "!"):
            shown, in_spoiler = "", found[0][0] in ">&"
        elif found["emoji"] and not _is_within(links, start):
            shown = " "
        elif found["colour"] and not _is_within(links, start):
            has_colours |= found[0][0] == "§" or not text[start - 1 : start].isalnum()
            shown = "" if has_colours else None
        elif found["definition"] or (found["cell"] and _is_within(rows, start)):
            shown = EDGE
        elif name in closed or (found["html"] and ("=" in found[0] or _BARE_TAG.fullmatch(found[0]))):
            shown = _shown(name, name not in closed and bool(_NAMED_TAG.match(text, start)))
        if shown is not None:
            yield Syntax(start, end, shown, name, bool(found["entity"]))


def _shown(tag: str, is_talked_about: bool) -> str:
    if tag == "br":
        return "\n"
    if is_talked_about:
        return INLINE_CODE
    return "" if re.fullmatch(_INLINE, tag) else " " if re.fullmatch(_OBJECTS, tag) else EDGE
