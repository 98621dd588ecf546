"""Classes and scores of nuclei: a table in, a column out."""
