"""Score models on rows: those that are given, and those that are held out of a fit."""
