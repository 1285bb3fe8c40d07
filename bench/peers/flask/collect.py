"""Compiles the modules that serving hello.py takes into the root folder given, and prints the binary ones."""

import codecs
import py_compile
import sys
from pathlib import Path

from hello import application

application.test_client().get("/")
# With no locale and no terminal, Python and uWSGI start with these.
for encoding in ("ascii", "latin-1"):
    codecs.lookup(encoding)
root = Path(sys.argv[1])
for module in list(sys.modules.values()):
    file = getattr(module, "__file__", None) or ""
    if file.endswith(".so"):
        print(file)
    elif file.startswith("/usr/lib/"):
        py_compile.compile(file, f"{root}{file}c", doraise=True)
