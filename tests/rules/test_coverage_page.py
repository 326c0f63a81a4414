"""docs/coverage.md says what the registry holds."""

import os
import subprocess
import sys

from support.coverage_page import PAGE


def test_the_page_is_up_to_date():
    # A new process has none of the rules that other tests register.
    program = "from support.coverage_page import page; print(page(), end='')"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    text = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert PAGE.read_text("utf-8") == text, "run: PYTHONPATH=tests python -m support.coverage_page"
