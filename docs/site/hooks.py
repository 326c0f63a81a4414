"""What MkDocs and Griffe, its reader of docstrings, need to know about this repository."""

import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
PUBLISHED = (
    "*.md",
    "LICENSE",
    "benchmarks/README.md",
    "docs/**/*.css",
    "docs/**/*.md",
    "docs/**/*.svg",
    "examples/*.*",
)


def on_files(files, config):
    """Lay out the site like the repository, so that the same links work in both."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [str(path.relative_to(ROOT)) for pattern in PUBLISHED for path in ROOT.glob(pattern)]
    ours = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files(theme + ours)


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Markdown would take an example's `>>>` for a quotation."""
        if obj.docstring:
            example = r"(?m)^>>> .*(\n.+)*"
            text = re.sub(example, r"```pycon\n\g<0>\n```", obj.docstring.value)
            obj.docstring.value = text.replace("<BLANKLINE>", "")

    def on_attribute_instance(self, *, attr, **_):
        """An object such as `d` has the docstring of its class, as in `help`."""
        if not attr.docstring and isinstance(attr.value, griffe.ExprCall):
            if made_by := attr.parent.members.get(str(attr.value.function)):
                attr.docstring = None if made_by.is_alias else made_by.docstring
