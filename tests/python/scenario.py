"""What the test scripts share. Each runs in a process of its own, as the search's real host."""

import _thread
import itertools
import os
import struct
import sys

BLOCK = 1 << 20
SOURCE = os.environ["HOLDERS_TEXT"]  # The very text that the library carries.

blocks = []
addresses = itertools.count(1 << 60, 2 * BLOCK)


class Array:
    """A device array as far as the search can tell. A view shows `size` bytes of its block."""

    def __init__(self, group=1, size=BLOCK, offset=0, address=None):
        if address is None:
            address = next(addresses)
            blocks.append((group, address, BLOCK))
        self.__cuda_array_interface__ = {
            "data": (address + offset, False),
            "shape": (size // 4,),
            "typestr": "<f4",
            "version": 3,
        }


def leak(tensor, group=1):
    """Host memory stands in for device memory: addresses are matched in the same way."""
    size = tensor.numel() * tensor.element_size()
    blocks.append((group, tensor.data_ptr(), max(size, 512)))
    return tensor


def load():
    namespace = {"__name__": "gpumemtrace.holders"}
    with open(SOURCE, encoding="utf-8") as source:
        exec(compile(source.read(), "<holders>", "exec"), namespace)
    return namespace["find"]


find = load()


def packed():
    return b"".join(struct.pack("=QQQ", *block) for block in blocks)


def parse(text):
    assert text == "" or text.endswith("\n")
    rows = [line.split("\t") for line in text.split("\n")[:-1]]
    return {int(group): tuple(fields) for group, *fields in rows}


def search(seconds=120.0):
    """Searches as the library does: from another thread, while this one waits."""
    answer = []
    done = _thread.allocate_lock()
    done.acquire()

    def work(data):
        try:
            answer.append(find(data, seconds))
        finally:
            done.release()

    _thread.start_new_thread(work, (packed(),))
    done.acquire()
    return parse(answer[0])


def expect(pattern, path, *limit):
    """A limit is its setting, its capacity and the entries that there are."""
    found = search()
    assert found == {1: (pattern, path, *map(str, limit))}, found


def trap(*arguments, **keywords):
    """Stands for the program's code. The search swallows exceptions, so this one prints."""
    print("the program's code ran:", sys._getframe(1), file=sys.stderr)
    raise RuntimeError
