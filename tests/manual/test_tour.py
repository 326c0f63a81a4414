"""The notebook stores what its cells print today. `UPDATE_GOLDEN=1` stores it afresh."""

import json
import linecache
import os
from pathlib import Path

TOUR = Path(__file__).parents[2] / "examples" / "tour.ipynb"


def test_stored_outputs(capsys):
    notebook, namespace = json.loads(TOUR.read_text("utf-8")), {"__name__": "__main__"}
    for cell in notebook["cells"]:
        if cell["cell_type"] != "code":
            continue
        filename = f"<cell {cell['execution_count']}>"
        linecache.cache[filename] = 0, None, cell["source"], filename
        exec(compile("".join(cell["source"]), filename, "exec"), namespace)
        printed = capsys.readouterr().out
        if os.environ.get("UPDATE_GOLDEN"):
            output = {"name": "stdout", "output_type": "stream", "text": printed.splitlines(True)}
            cell["outputs"] = [output] if printed else []
        else:
            assert printed == "".join(line for each in cell["outputs"] for line in each["text"])
    if os.environ.get("UPDATE_GOLDEN"):
        TOUR.write_text(json.dumps(notebook, indent=1) + "\n", "utf-8")
