"""Stampline by itself: rates, latencies, memory and cost."""
