"""The way of a sentence: `reader`, `screening`, `search`, `checks`, `reporting`. `moderator` leads it through them."""
