"""Folders nested deeper than a path can name, as a pod can make them."""

import os


def make_deep(top, depth, content=b"bottom"):
    """`top/d/d/.../d/file`."""
    folder = os.open(top, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("d", dir_fd=folder)
        inner = os.open("d", os.O_RDONLY, dir_fd=folder)
        os.close(folder)
        folder = inner
    with open(os.open("file", os.O_WRONLY | os.O_CREAT, 0o600, dir_fd=folder), "wb") as file:
        file.write(content)
    os.close(folder)
