"""Columns whose cells name files of data: finding those files, and putting them in the cells' place."""
