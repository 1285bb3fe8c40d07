"""Compiles small C libraries for tests."""

import subprocess


def compile_c(path, code, *flags):
    """A shared library, or by the path's suffix an object or an archive. It is put in place by renaming."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name("partial.o")
    kind = "-c" if path.suffix in (".o", ".a") else "-shared"
    command = ["gcc", "-O2", "-g", "-fPIC", kind, "-o", partial, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *flags]
    subprocess.run(command, input=code, text=True, cwd=path.parent, check=True)
    if path.suffix == ".a":
        subprocess.run(["ar", "rcs", path, partial], check=True)
        partial.unlink()
        return path
    return partial.replace(path)
