# SPDX-License-Identifier: MIT
"""Sphinx's configuration. $KERNEL_DOC is the kernel's script, which reads the headers' comments."""

import os
import subprocess
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.statemachine import StringList
from sphinx.util.docutils import SphinxDirective

ROOT = Path(__file__).resolve().parents[1]

project = "libnpu"
html_show_copyright = False
highlight_language = "none"
primary_domain = "c"
man_pages = [
    ("tools", "npu", "use, measure and watch the NPU", "", 1),
    ("npu-vm", "npu-vm", "run a command in a virtual machine that has an NPU", "", 1),
]


class KernelDoc(SphinxDirective):  # type: ignore[misc]
    """The kernel's directive of that name, for a whole file."""

    required_arguments = 1

    def run(self) -> Any:
        path = ROOT / self.arguments[0]
        self.env.note_dependency(str(path))
        command = [os.environ["KERNEL_DOC"], "-rst", "-Werror", "-sphinx-version", "5.3", str(path)]
        text = subprocess.check_output(command, text=True)
        section = nodes.section()
        self.state.nested_parse(StringList(text.splitlines(), str(path)), 0, section)
        return section.children


def setup(app: Any) -> None:
    app.add_directive("kernel-doc", KernelDoc)
