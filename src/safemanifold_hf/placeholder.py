"""What stands for a blocked sentence. It is apart, so that the command line can name it without importing torch."""

PLACEHOLDER = "[removed]"
