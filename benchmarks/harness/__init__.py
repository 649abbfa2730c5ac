"""Prepares, measures and tabulates. It imports no large library: a child inherits its parent's peak memory."""
