"""Tables of comments: reading them row by row, writing them, and jobs that can be resumed."""
