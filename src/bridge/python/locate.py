"""Prints where this Python finds Ansible, without importing it. An argument adds a folder."""

import sys

# `python -c` searches the working folder first, where a project may have a `json.py`.
sys.path = [folder for folder in sys.path if folder] + sys.argv[1:]


def main() -> None:
    import importlib.util
    import json

    found = importlib.util.find_spec("ansible")
    if found is None or found.origin is None:
        sys.exit("it cannot import `ansible`")
    print(json.dumps({"python": sys.executable, "path": sys.path, "init": found.origin}))


main()
