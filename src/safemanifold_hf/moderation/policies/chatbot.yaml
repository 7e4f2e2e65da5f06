# The prompts and replies of a chatbot, which nobody reviews. Only a sure rewrite is delivered.
actions:
  sexual: block
  stereotype: block
  microaggression: block
  framing: block
min_confidence: 0.7
