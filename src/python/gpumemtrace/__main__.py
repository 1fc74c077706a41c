"""The `gpumemtrace` that pip installs. It executes the real command, which is in the package."""

import os
import sys

from ._errors import Error
from ._preload import PACKAGE, execute, original_environment


def main() -> None:
    command = os.path.join(PACKAGE, "bin", "gpumemtrace")
    try:
        execute(command, ["gpumemtrace", *sys.argv[1:]], original_environment())
    except Error as error:
        print(f"gpumemtrace: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
