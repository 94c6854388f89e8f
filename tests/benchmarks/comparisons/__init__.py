"""Stampline beside a peer or a baseline, in one run. Each gives a ratio that has a target."""
