"""Tables: from a file to a grid of cells, to its header and data, to columns; and back with new ones."""

from .output import encode, is_result, is_table_name, losses, output_name
from .table import Dialect, TableFile, read_table

__all__ = [
    "Dialect",
    "TableFile",
    "encode",
    "is_result",
    "is_table_name",
    "losses",
    "output_name",
    "read_table",
]
