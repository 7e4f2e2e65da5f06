# A site for children. It is stricter than the default, and only rudeness is reworded. The rest is removed.
thresholds:
  explicit: 0.2
  insult: 0.25
  sexual: 0.15
  self_harm: 0.15  # so that an adult reads it sooner
actions:
  sexual: block
  stereotype: block
  microaggression: block
  framing: block
min_confidence: 0.6
