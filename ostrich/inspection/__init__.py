"""Looks at results: from Python, and in the viewer."""
