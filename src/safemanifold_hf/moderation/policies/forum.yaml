# A discussion forum with moderators. Rudeness is reworded, and harassment is removed.
actions:
  sexual: block
  insinuation: review  # a sly put-down is easy to misread, so a person decides
