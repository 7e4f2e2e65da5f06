"""All that folders of formats 1 and 2 need: their components, and a backend that runs them in torch."""
