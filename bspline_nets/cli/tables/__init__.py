"""Users' tables: `cells` splits a file, `layout` finds the table in it, and `columns` takes its numbers."""

from .cells import Overrides
from .columns import Table, read_table

__all__ = ["Overrides", "Table", "read_table"]
