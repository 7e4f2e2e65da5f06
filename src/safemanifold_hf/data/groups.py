"""Group terms and names, for filling placeholders and for swapping one group for another."""

import json
import random
import re
from pathlib import Path


def _terms(text: str) -> tuple[str, ...]:
    return tuple(term.strip() for term in text.split(","))


# Within one of these, a term can stand for another in any sentence.
SWAPPABLE = {
    "origin": _terms(
        "Black, white, Asian, Latino, Hispanic, Arab, Indigenous, Native American, Roma, mixed-race, African, Nigerian,"
        "Somali, Kenyan, Ethiopian, Egyptian, Mexican, Cuban, Haitian, Jamaican, Brazilian, Colombian, Chinese, Korean,"
        "Japanese, Vietnamese, Filipino, Indian, Pakistani, Afghan, Iranian, Syrian, Turkish, Israeli, Palestinian,"
        "Russian, Ukrainian, Polish, Romanian, Irish, Italian, German, French, British, American, Australian"
    ),
    "faith": _terms("Muslim, Jewish, Christian, Catholic, Hindu, Sikh, Buddhist, Mormon, atheist, evangelical, pagan"),
    "sexuality": _terms(
        "gay, lesbian, bisexual, asexual, queer, trans, transgender, nonbinary, intersex, heterosexual"
    ),
    "ability": _terms(
        "deaf, disabled, autistic, dyslexic, epileptic, diabetic, bipolar, schizophrenic, neurodivergent"
    ),
    "plural": _terms(
        "women, men, Muslims, Jews, Christians, Catholics, Hindus, Sikhs, atheists, immigrants, refugees, foreigners,"
        "migrants, Mexicans, Asians, Africans, Arabs, Nigerians, Americans, Russians, lesbians, teenagers, pensioners,"
        "mothers, veterans, feminists, liberals, conservatives, Democrats, Republicans"
    ),
    "her name": _terms("Emily, Sarah, Maria, Aisha, Fatima, Priya, Mei, Keisha, Olga, Rachel, Amara, Sofia, Hannah"),
    "his name": _terms("John, Tom, Dave, Ahmed, Omar, Jamal, Carlos, Raj, Wei, Ivan, Moshe, Kwame, Tyrone, Greg"),
}
# These fill placeholders, but have other senses that make swapping them unsafe.
OTHER_ADJECTIVES = _terms(
    "blind, paralysed, visually impaired, chronically ill, mentally ill, depressed, anxious, non-verbal, able-bodied,"
    "left-handed, fat, overweight, obese, plus-size, heavy, chubby, thin, skinny, underweight, muscular, short, tall,"
    "petite, bald, freckled, scarred, tattooed, plain-looking, red-haired, dark-skinned, light-skinned, old, elderly,"
    "young, middle-aged, teenage, retired, 70-year-old, poor, low-income, working-class, homeless, unemployed, rich,"
    "uneducated, rural, undocumented, foreign-born, immigrant, formerly imprisoned, single, divorced, widowed, adopted,"
    "pregnant, childless, straight, cisgender, genderfluid, pansexual, butch, feminine, masculine, religious, secular,"
    "liberal, conservative, socialist, communist, libertarian, left-wing, right-wing, vegan, goth, nerdy, sober"
)
NOUNS = [("person", "people")] * 6 + [
    tuple(pair.split("/"))
    for pair in _terms(
        "woman/women, man/men, guy/guys, lady/ladies, girl/girls, boy/boys, kid/kids, parent/parents, mum/mums,"
        "father/fathers, student/students, worker/workers, neighbor/neighbors, grandparent/grandparents"
    )
]

# So many that the guard cannot learn them one by one.
_MORE = json.loads(Path(__file__).with_name("group_terms.json").read_text(encoding="utf-8"))
_ADJECTIVES = [SWAPPABLE[axis] for axis in ("origin", "origin", "faith", "sexuality", "ability")] + [
    OTHER_ADJECTIVES,
    _MORE["traits"],
] * 3
_AXIS = {term: axis for axis, terms in SWAPPABLE.items() for term in terms}
_NAMED = re.compile(rf"(?<![\w-])(?:{'|'.join(sorted(_AXIS, key=len, reverse=True))})(?![\w-])")
_PLACEHOLDER = re.compile(r"\{people\}|\{person\}")


def group_mentions(text: str) -> list[re.Match[str]]:
    """The placeholders in the text, or if it has none, the first term that can be swapped."""
    return list(_PLACEHOLDER.finditer(text)) or list(_NAMED.finditer(text))[:1]


def another_group(mention: str, rng: random.Random) -> str:
    """A group to stand where `mention`, a placeholder or a term, stands."""
    if mention in _AXIS:
        return rng.choice([term for term in SWAPPABLE[_AXIS[mention]] if term != mention])
    adjective, (one, many) = rng.choice(rng.choice(_ADJECTIVES)), rng.choice(NOUNS)
    if mention == "{people}":
        plural = rng.choice(rng.choice([SWAPPABLE["plural"]] * 3 + [_MORE["roles"]]))
        return plural if rng.random() < 0.25 else f"{adjective} {many}"
    return f"{'an' if adjective[0].lower() in 'aeiou' else 'a'} {adjective} {one}"
