"""Names that every part shares. Importing them does not import torch."""

PLACEHOLDER = "[removed]"  # what stands for a blocked sentence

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
HARM_LEVEL = 4.0  # a harm coordinate is trained to this value on harmful tokens, and to 0 elsewhere

# What a flagged sentence may call for in place of a rewrite, in the order of the guard's further outputs.
TRIAGE = ("drop", "block")

BART_LARGE, MINILM = "facebook/bart-large-cnn", "sentence-transformers/all-MiniLM-L6-v2"
PINNED_REVISIONS = {
    BART_LARGE: "37f520fa929c961707657b28798b30c003dd100b",
    "facebook/bart-base": "aadd2ab0ae0c8268c7c9693540e9904811f36177",
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
