"""Sphinx builds the manual and the API reference with these settings, when `scripts/docs` runs."""

import inspect
import re

import sapwood

project, release = "Sapwood", sapwood.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "myst_parser"]
templates_path = exclude_patterns = ["templates"]
default_role = "py:obj"
myst_heading_anchors = 3
smartquotes = False  # The docstrings quote values that a reader will copy.

autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
autosummary_ignore_module_all = False
maximum_signature_line_length = 200
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path, html_css_files = ["static"], ["tables.css"]
html_show_copyright = html_show_sphinx = html_copy_source = False


def skip_foreign(app, what, name, member, skip, options):
    """Of a class, show only the methods and properties that Sapwood defines."""
    if name in sapwood.__all__:
        return None
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    is_ours = inspect.isfunction(function) and function.__module__.startswith("sapwood.")
    return name.startswith("_") or not is_ours


def inherit_sections(app, what, name, member, options, lines):
    """An estimator that only changes its parent's defaults shows its parent's parameters and attributes."""
    if what == "class" and hasattr(member, "fit") and "Parameters" not in lines:
        sections = re.search(r"^Parameters\n.*?(?=^Examples\n)", inspect.getdoc(member.__base__), re.M | re.S)
        lines += ["", *sections[0].splitlines()]


def toctree(pages, *options):
    return "\n".join(["", "```{toctree}", ":hidden:", *options, "", *pages, "```", ""])


def adapt_page(app, name, source):
    """The pages are written for a Git host, so the site adjusts their links and adds its navigation here."""
    # The site's root is docs/, into which the pages from outside it are copied.
    text = re.sub(r"(\]\((?:\.\./)*)(?:docs/|\.\./(?=benchmarks/|[A-Z]+\.md))", r"\1", source[0])
    text = re.sub(r"\[([^\]]*)\]\((?:\.\./)*src/[^)]*\)", r"\1", text)  # The site holds no source files.
    if name == "index":
        for group in text.split("\n## ")[1:]:
            text += toctree(re.findall(r"^\| \[.*?\]\((.*?)\)", group, re.M), f":caption: {group.splitlines()[0]}")
    elif name == "reference/performance":
        text += toctree(["/benchmarks/results/*"], ":glob:")
    source[0] = text


def setup(app):
    app.connect("source-read", adapt_page)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("autodoc-process-docstring", inherit_sections, priority=0)  # before numpydoc reads the sections
