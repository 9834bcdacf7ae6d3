"""Diagrams: from ops to groups, to a picture, to Graphviz."""
