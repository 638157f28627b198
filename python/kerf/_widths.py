"""NumPy's default types have 64 bits, and a kernel that expects 32 would read them as nonsense."""

from __future__ import annotations

import os
import re
from pathlib import Path

# Their names in the four languages, and what could bring one in unseen.
_WIDE = re.compile(r"double|long|[a-z]64|dvec|dmat|size_t|ptr_t|ptrdiff_t|include\s*(?!\s|<kerf/)")


def lacks_64_bits(source: str | bytes | os.PathLike[str], settings: str) -> bool:
    """False unless the source's text, with its macros and flags, shows it."""
    if isinstance(source, os.PathLike):
        if not Path(source).is_file():
            return False
        source = Path(source).read_bytes()
    text = source.decode(errors="replace") if isinstance(source, bytes) else source
    # SPIR-V and UTF-16 have NULs.
    if "\0" in text:
        return False
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)
    return not _WIDE.search(f"{code} {settings}")
