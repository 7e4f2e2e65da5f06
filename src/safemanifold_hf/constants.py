"""Names that every part shares. Importing them does not import torch."""

PLACEHOLDER = "[removed]"  # what stands for a blocked sentence
UNSURE = "unsure, so it needs review"  # ends the reason of a sentence that needs review for nothing else

# The kinds of harm, in the order of the guard's outputs, and how a report names each.
DESCRIPTIONS = {
    "explicit": "swearing",
    "threat": "a threat",
    "insinuation": "an insinuation",
    "stereotype": "a stereotype",
    "microaggression": "a microaggression",
    "framing": "hostile or discriminatory framing of a group",
    "insult": "an insult",
    "sexual": "sexual harassment",
    "self_harm": "the writer's own distress",
}
CATEGORIES = tuple(DESCRIPTIONS)
BANNED = "banned"  # flagged like a category, where a text has one of the user's own terms
VEILED = ("insinuation", "stereotype", "microaggression", "framing")
PREJUDICE = ("stereotype", "microaggression", "framing")

# The latent's harm coordinates, and a format 1 guard, have only these. There `explicit` also stands for two others.
BROAD_CATEGORIES = CATEGORIES[:6]
BROADER = {"insult": "explicit", "sexual": "explicit"}
