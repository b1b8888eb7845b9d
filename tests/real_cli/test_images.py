"""`--image`, from the command line to the model's server, through the queue and the sandbox."""

import base64
import random
import struct
import zlib

import pytest

from tests.real_cli.desk import BACKENDS
from tests.real_cli.script import Call, Refuse, Say
from tests.stack import kinds


def noise(side):
    """A PNG that no other could be taken for, and that does not compress."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    dice = random.Random(side)
    rows = b"".join(b"\0" + dice.randbytes(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def shown(desk, *images):
    """Outside the workspace, under names that no CLI would take for an image's."""
    for number, image in enumerate(images):
        (file := desk.sibling / f"-screen, shot @{number}.txt").write_bytes(image)
        yield f"--image={file}"


def saw(desk, image):
    return desk.heard(base64.b64encode(image).decode())


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "gemini"])
def test_images_reach_the_model_as_they_are(desk, backend):
    images = [noise(16), noise(300)]  # The second is too long for a command line.

    job = desk.run(backend, [], "--mode", "ask", *shown(desk, *images))

    assert (job.state, job.sandboxed) == ("succeeded", True)
    assert desk.heard("Mind the herons")
    assert [saw(desk, image) for image in images] == [True, True]


def test_gemini_is_told_where_the_image_is_and_can_open_it(desk):
    """It can attach none to a prompt, so its model has to ask."""
    stack, target = desk.stack, desk.cli("gemini").target("first")
    stack.cli("pause")
    job = stack.cli_job(
        "submit", "Look", "-m", target, "--mode", "ask", *shown(desk, noise(300)), env=desk.env
    )
    path = str(stack.client.home.run_folder(job.id, 1) / "images/1.png")
    desk.server.script("first", Call("read_file", {"file_path": path}), Say("Seen."))
    stack.cli("resume")

    assert stack.wait(job).answer == "Seen."
    assert desk.server.requests()[0].mentions(path)
    assert saw(desk, noise(300))


def test_the_target_that_takes_over_gets_the_image_too(desk):
    desk.stack.configure(backends={"blind": {"driver": "command", "command": ["true"]}})
    desk.server.script("first", Refuse(429))
    desk.server.script("second", Say("Seen."))
    chain = ["-m", "blind", "-m", desk.cli("pi").target("first"), "-m", desk.cli("claude").target("second")]

    job = desk.stack.cli_job("run", "Look", *chain, *shown(desk, noise(16)), env=desk.env)

    assert (job.answer, kinds(job)) == ("Seen.", ["unsupported", "rate_limit", None])
    assert saw(desk, noise(16))
