"""The kinds of image that models take. A file's first bytes say which it is, whatever it is called."""

import re

#: By the ending of a file's name.
MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}
_SIGNATURES = {
    ".png": rb"\x89PNG\r\n\x1a\n",
    ".jpg": rb"\xff\xd8\xff",
    ".gif": rb"GIF8[79]a",
    ".webp": rb"RIFF....WEBP",
}


def image_suffix(data: bytes) -> str | None:
    return next((suffix for suffix, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
