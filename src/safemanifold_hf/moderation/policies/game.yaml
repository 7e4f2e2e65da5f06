# Chat in a game. Swearing and mild trash talk are part of it, and abuse of other players is not.
thresholds:
  insult: 0.8
actions:
  explicit: allow
  insinuation: allow
  sexual: block
