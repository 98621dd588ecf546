"""Labelled images: manifests, annotation readers and splits."""
