"""What can happen to a file. All but the last two change it in place, under whoever has it open."""


def _opened(file):
    file.chmod(0o644)
    return file.open("r+b")


def truncate(file):
    with _opened(file) as opened:
        opened.truncate(file.stat().st_size - 4)


def empty(file):
    with _opened(file) as opened:
        opened.truncate(0)


def flip_a_bit(file):
    with _opened(file) as opened:
        content = bytearray(opened.read())
        content[-3] ^= 1
        opened.seek(0)
        opened.write(content)


def overwrite(file):
    """Fill it with bytes that are not a number as a float, and -1 as an integer."""
    with _opened(file) as opened:
        opened.write(b"\xff" * file.stat().st_size)


def inflate(file):
    """Make it larger than any memory, with a hole that takes no space."""
    with _opened(file) as opened:
        opened.truncate(1 << 40)


def remove(file):
    file.unlink()


def replace_by_a_folder(file):
    file.unlink()
    file.mkdir()


DAMAGES = [truncate, empty, flip_a_bit, overwrite, inflate, remove, replace_by_a_folder]
