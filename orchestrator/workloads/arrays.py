"""The type of any array. Apart from the interface, which loads without NumPy."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
