"""A module here reads one program's output, with its `READER`: nothing else needs to name it.

A table or an object goes to the first, in the order of the modules' names, that recognises it.
"""

import pkgutil
from importlib import import_module

from orchestrator.readers.reader import Reader

READERS: list[Reader] = [
    import_module(own.name).READER for own in pkgutil.iter_modules(__path__, f"{__name__}.")
]
