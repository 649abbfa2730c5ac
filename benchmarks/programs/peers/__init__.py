"""Other tools, each driven as its own documentation recommends."""
