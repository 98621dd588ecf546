"""Scores of models against labelled images."""
