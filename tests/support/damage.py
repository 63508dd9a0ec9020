"""What can happen to a file. Each replaces it, since a running worker may have the old one mapped."""


def _replace(file, content):
    file.unlink()
    file.write_bytes(content)


def truncate(file):
    _replace(file, file.read_bytes()[:-4])


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-3] ^= 1
    _replace(file, content)


def remove(file):
    file.unlink()


DAMAGES = [truncate, flip_a_bit, remove]
