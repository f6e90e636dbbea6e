"""The manual as a site: `uv run --group docs sphinx-build -W docs site`."""

import json
from inspect import getmembers, isclass

from pygments.lexers.special import TextLexer

import seuil

project = "seuil"
release = seuil.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
# reStructuredText comes first: autosummary gives its pages the first suffix.
source_suffix = {".rst": "restructuredtext", ".md": "markdown", ".ipynb": "markdown"}
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"seuil {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]

templates_path = ["_templates"]
exclude_patterns = ["_templates", ".ipynb_checkpoints"]
default_role = "py:obj"
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
napoleon_custom_sections = [("Attributes", "params_style")]
autosummary_imported_members = True
autosummary_ignore_module_all = False
autosummary_context = {
    "goals": [name for name, kind in getmembers(seuil, isclass) if issubclass(kind, seuil.Goal)],
    # Users build these and the goals. Any other class is a result, shown with no constructor.
    "inputs": ["ThresholdClassifier", "Label"],
}


def cell_as_markdown(cell):
    source = "".join(cell["source"])
    if cell["cell_type"] == "markdown":
        return source
    parts = [f"```python\n{source}\n```"]
    for output in cell["outputs"]:
        if "text" in output:
            parts.append(f"```output\n{''.join(output['text'])}```")
        else:
            picture = f"data:image/png;base64,{output['data']['image/png']}"
            parts.append(f"![The figure that the cell above draws]({picture})")
    return "\n\n".join(parts)


def read_notebook(app, docname, source):
    """Show a notebook with its stored outputs. The tests run it, so the site needs no Jupyter."""
    path = app.env.doc2path(docname)
    if path.suffix == ".ipynb":
        introduction, *cells = map(cell_as_markdown, json.loads(source[0])["cells"])
        link = f"{{download}}`Download this notebook <{path.name}>`"
        source[0] = "\n\n".join([introduction, link, *cells])


def mark_french_pages(app, pagename, template, context, doctree):
    """Browsers, screen readers and search engines read the language from `<html lang>`."""
    if pagename.endswith("-fr"):
        context["language"] = "fr"


def setup(app):
    app.add_lexer("output", TextLexer)
    app.connect("source-read", read_notebook)
    app.connect("html-page-context", mark_french_pages)
