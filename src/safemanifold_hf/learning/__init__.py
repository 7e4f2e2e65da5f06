"""Learning a community's standard from its moderator's corrections."""
