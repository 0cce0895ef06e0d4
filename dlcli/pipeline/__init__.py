"""One training job. `job.py` reads from top to bottom; the other modules are its steps."""
