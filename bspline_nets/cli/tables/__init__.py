"""Read a table of numbers from a file as its user saved it, or refuse it if it can be read in two ways.

`cells` splits a text file into cells, and `layout` finds the table among them, with the help of `shape` and `header`.
`columns` then chooses the columns, and `numbers` reads them. docs/reference/learning.md lists the forms that are
understood.
"""

from .cells import Overrides
from .columns import Table, read_table

__all__ = ["Overrides", "Table", "read_table"]
