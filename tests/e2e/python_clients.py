"""Lets one test drive either of the Python package's clients."""

import asyncio

import opserve


class Awaiting:
    """An AsyncClient whose methods block."""

    def __init__(self, *arguments, **options):
        self._runner = asyncio.Runner()
        self._client = opserve.AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return lambda *arguments, **options: self._runner.run(method(*arguments, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self._runner.close()


CLIENTS = [opserve.Client, Awaiting]
