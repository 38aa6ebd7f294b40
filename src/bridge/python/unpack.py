"""Unpacks the archive on stdin into the folder that the argument names. Runs on the host."""

import sys

sys.path = [folder for folder in sys.path if folder]


def main() -> None:
    import os
    import tarfile

    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|gz") as archive:
        for member in archive:
            path = os.path.join(sys.argv[1], member.name)
            content = archive.extractfile(member)
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            with open(path, "wb") as file:
                file.write(content.read() if content else b"")


main()
