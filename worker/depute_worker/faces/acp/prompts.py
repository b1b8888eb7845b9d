"""An editor's prompt as a job's task and images."""

import base64
import binascii
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from depute.errors import BadInput
from depute.formats.text import fenced

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def read_prompt(blocks: Sequence[Block], workspace: str, scratch: Path) -> tuple[str, list[Path]]:
    """Images are written to `scratch`."""
    words, enclosures, images = [], [], list[Path]()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                words.append(_name(block.uri, workspace))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                words.append(name := _name(resource.uri, workspace))
                enclosures.append(f"\n\n{name}, as the editor has it:\n{fenced(resource.text)}")
            case schema.ImageContentBlock():
                images.append(scratch / f"image-{len(images) + 1}")
                images[-1].write_bytes(_decoded(block.data))
            case _:
                raise BadInput("depute takes text, files of text and images. Leave the other content out.")
    return " ".join(word.strip(" ") for word in words) + "".join(enclosures), images


def _name(uri: str, workspace: str) -> str:
    """Relative where it can be, so that a job in a worktree takes its own copy."""
    address = urlsplit(uri)
    if address.scheme != "file":
        return uri
    path = Path(unquote(address.path)).resolve()
    name = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
    return f"{name}#{address.fragment}" if address.fragment else name


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except binascii.Error:
        raise BadInput("An image in the prompt is not base64. Attach it again.") from None
