"""Prints the licences of priqa, its model and the crates that it may be built with. It reads `cargo metadata`."""

import json
import sys
from pathlib import Path

HEADING = """priqa is under the MIT or the Apache-2.0 licence, at your choice.
Copyright the priqa developers.

Its packed model holds the weights of DINOv2-small, copyright Meta Platforms, Inc., under Apache-2.0, changed by
rounding them to 8 bits. The static binaries hold parts of the GNU C Library, under LGPL-2.1-or-later.
"""


def licence_texts(folder: Path) -> list[str]:
    names = ("LICENSE", "LICENCE", "COPYING", "NOTICE")
    files = [file for file in sorted(folder.iterdir()) if file.is_file() and file.name.upper().startswith(names)]
    return [file.read_text(errors="replace").strip() for file in files]


def main() -> None:
    holders: dict[str, list[str]] = {}
    for package in sorted(json.load(sys.stdin)["packages"], key=lambda package: package["name"] != "priqa"):
        if package["source"] or package["name"] == "priqa":
            for text in licence_texts(Path(package["manifest_path"]).parent) or [f"Under {package['license']}."]:
                holders.setdefault(text, []).append(f"{package['name']} {package['version']}")
    print(HEADING)
    for text, packages in holders.items():
        print("=" * 80, ", ".join(packages), "", text, "", sep="\n")


if __name__ == "__main__":
    main()
