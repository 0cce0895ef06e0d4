"""Importing a patch loads only the library that it patches."""

import subprocess
import sys

LIGHT = ["hub_presets", "keras_metrics", "keras_optimizers", "methods", "onnx_converter"]


def test_the_package_and_its_light_modules_do_not_load_tensorflow():
    code = f"import sys; from dlcli.patches import {', '.join(LIGHT)}; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
