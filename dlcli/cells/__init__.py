"""What one cell means, whichever way it came: from a file, a DataFrame, a list of rows or a request.

Each reader is a function of the cell and of its own fields, which training fitted. It never sees another row, and it
raises ValueError for a cell that it cannot read. Every export carries a copy of this package, so it imports nothing
but the standard library, NumPy and, for image files, Pillow.
"""
