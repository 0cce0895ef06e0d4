"""Matplotlib figures, as PNG bytes. Import them only where one is drawn: Matplotlib is slow to load."""
