"""The Gradio page. A visitor's text goes only into components that show plain text, and into no log."""
