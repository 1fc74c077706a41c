"""python -m gpumemtrace.kernel install: registers a Jupyter kernel that is traced."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from importlib import import_module

from ._errors import Error
from ._library import is_loaded
from ._preload import execute, library_path, original_environment, with_library


def install(name: str, display_name: str, prefix: str | None) -> str:
    """Returns the kernel's folder."""
    try:
        specification = import_module("ipykernel.kernelspec").get_kernel_dict()
        manager = import_module("jupyter_client.kernelspec").KernelSpecManager()
    except ImportError:
        raise Error(f"ipykernel is missing: {sys.executable} -m pip install ipykernel") from None
    library_path()
    # The library is found at each start, so an upgrade may move it, and other preloads are kept.
    arguments = specification["argv"][1:]
    specification["argv"] = [sys.executable, "-m", "gpumemtrace.kernel", "start", *arguments]
    specification["display_name"] = display_name
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        with open(os.path.join(folder, "kernel.json"), "w", encoding="utf-8") as file:
            json.dump(specification, file, indent=1)
        try:
            return str(manager.install_kernel_spec(folder, name, user=not prefix, prefix=prefix))
        except (OSError, ValueError) as error:
            raise Error(f"cannot register the kernel: {error}") from None


def start(arguments: list[str]) -> None:
    environment = {"GPUMEMTRACE_QUIET": "1", **original_environment()}
    environment = environment if is_loaded() else with_library(environment)
    execute(sys.executable, [sys.executable, *arguments], environment)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m gpumemtrace.kernel",
        description="Registers a Jupyter kernel that runs this Python with gpumemtrace loaded.",
    )
    parser.add_argument("action", choices=["install"])
    parser.add_argument("--name", default="gpumemtrace", help="the kernel's name (gpumemtrace)")
    parser.add_argument(
        "--display-name", default="Python (gpumemtrace)", metavar="TEXT", help="its name in menus"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--prefix", metavar="DIR", help="install under DIR, not for this user")
    where.add_argument(
        "--sys-prefix",
        dest="prefix",
        action="store_const",
        const=sys.prefix,
        help="install into this Python's environment",
    )
    return parser.parse_args()


def main() -> None:
    try:
        if sys.argv[1:2] == ["start"]:
            start(sys.argv[2:])
        options = parse()
        folder = install(options.name, options.display_name, options.prefix)
    except Error as error:
        print(f"gpumemtrace: {error}", file=sys.stderr)
        sys.exit(2)
    print(f'Installed in {folder}. Choose the kernel "{options.display_name}" in Jupyter.')


if __name__ == "__main__":
    main()
