#!/usr/bin/env python3
"""compile_commands.py BUILD...: prints one compilation database, with a command for each file.

CMake lists only the batches. A file has the command of the first build that compiles it.
"""

import json
import re
import sys
from pathlib import Path


def sources_of(file: Path) -> list[str]:
    if file.parent.name != "Unity":
        return [str(file)]
    return re.findall(r'^#include "(.*)"$', file.read_text(), re.MULTILINE)


def main() -> None:
    entries: dict[str, dict[str, str]] = {}
    for build in sys.argv[1:]:
        for entry in json.loads(Path(build, "compile_commands.json").read_text()):
            for source in sources_of(Path(entry["file"])):
                command = entry["command"].replace(entry["file"], source)
                entries.setdefault(source, entry | {"file": source, "command": command})
    json.dump(list(entries.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main()
