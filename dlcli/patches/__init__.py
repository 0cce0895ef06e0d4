"""Everything that depends on another library's insides: its private names, and methods that dlcli replaces.

Each of these libraries has an upper bound in `pyproject.toml`. `tests/patches/` has a test for each assumption, which
says what has changed when a new release breaks it.

Import the module that you need. Only those that patch Keras or TensorFlow load them.
"""
