"""Producers for a library whose calls block."""

import threading
from concurrent.futures import ThreadPoolExecutor


def accept_all(accept, commands, producers):
    """They take turns by a lock, which is much quicker than SQLite's own sleeping and retrying."""
    turn = threading.Lock()

    def produce(share):
        for command in share:
            with turn:
                accept(*command)

    everything = [*commands.items()]
    with ThreadPoolExecutor(producers) as threads:
        list(threads.map(produce, (everything[first::producers] for first in range(producers))))
