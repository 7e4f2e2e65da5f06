"""Public data sets, users' tables, and the training corpus built from them."""
