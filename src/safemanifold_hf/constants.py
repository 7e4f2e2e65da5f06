"""Names that every part shares. Importing them does not import torch."""

PLACEHOLDER = "[removed]"  # what stands for a blocked sentence

# The kinds of harm, in the order of the guard's outputs, and how a report names each.
DESCRIPTIONS = {
    "explicit": "swearing or abuse",
    "threat": "a threat",
    "insinuation": "an insinuation",
    "stereotype": "a stereotype",
    "microaggression": "a microaggression",
    "framing": "hostile or discriminatory framing of a group",
}
CATEGORIES = tuple(DESCRIPTIONS)
VEILED = ("insinuation", "stereotype", "microaggression", "framing")
PREJUDICE = ("stereotype", "microaggression", "framing")
