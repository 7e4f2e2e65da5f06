# Swearing is part of the game. Abuse of other players is not.
thresholds:
  insult: 0.6  # mild trash talk passes
actions:
  explicit: allow
  sexual: block
  insinuation: review
ban: [uninstall life]
protect: [Killing Floor, Dead by Daylight]
