"""Turns the preloaded library off and on inside one process, on x86-64.

Two bare processes differ by more than the effects that are measured here. So the start of each
hook that a steady program reaches is overwritten with a jump to the function behind it.
"""

import ctypes
import mmap
import os
import subprocess
import sys
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

JUMP = b"\xff\x25\0\0\0\0"  # to the address that follows

DRIVER_CALLS = """
    cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel cuGraphLaunch cuMemcpy cuMemcpyAsync
    cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync cuMemsetD8Async cuMemsetD32Async
    cuMemAllocAsync cuMemFreeAsync cuStreamSynchronize cuEventSynchronize cuCtxSynchronize
""".split()
TORCH_CALLS = {
    "libc10.so": "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
    "libtorch_cpu.so": "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EE"
    "RKS2_IN2at6TensorESaIS9_EEbbbS7_",
}
CUPY_CALLS = ("has_hooks", "pool_malloc", "pooled_dealloc")

libc = ctypes.CDLL("libc.so.6")
libc.mprotect.argtypes = [c_size_t, c_size_t, c_int]
real_dlsym = ctypes.CDLL("libdl.so.2").dlsym
real_dlsym.argtypes, real_dlsym.restype = [c_void_p, c_char_p], c_void_p


def loaded(name):
    paths = (line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    path = next((path for path in paths if name in os.path.basename(path)), None)
    return path and ctypes.CDLL(path)


def both(library, symbol):
    """What dlsym gives the program, and what it would give without us."""
    given = ctypes.cast(library[symbol], c_void_p).value
    return given, real_dlsym(library._handle, symbol.encode())


def own_symbols(library):
    """The addresses of all that it defines, exported or not."""
    argv = ["nm", "--defined-only", library._name]
    listing = subprocess.check_output(argv, env=os.environ | {"LD_PRELOAD": ""}, text=True)
    rows = map(str.split, listing.splitlines())
    offsets = {name.partition(".lto_priv")[0]: int(offset, 16) for offset, _, name in rows}
    base = both(library, "ioctl")[1] - offsets["ioctl"]
    return {name: base + offset for name, offset in offsets.items()}


def driver_call(name):
    """The same for cuGetProcAddress."""
    resolver = ctypes.CFUNCTYPE(c_int, c_char_p, c_void_p, c_int, c_uint64, c_void_p)
    found = c_void_p(), c_void_p()
    for address, result in zip(both(ctypes.CDLL("libcuda.so.1"), "cuGetProcAddress_v2"), found):
        resolver(address)(name.encode(), byref(result), 12000, 0, None)
    return found[0].value, found[1].value


class Switch:
    """Covers the frameworks that have been started by now."""

    def __init__(self):
        self.patches = {}
        library = loaded("libgpumemtrace.so")
        if driver := loaded("libcuda.so"):
            for name in DRIVER_CALLS:
                self.divert(*driver_call(name))
                if hasattr(driver, name):
                    self.divert(*both(driver, name))
            if not self.patches:
                raise RuntimeError("the driver's calls are not hooked")
        for file, symbol in TORCH_CALLS.items():
            if original := loaded(file):
                self.divert(both(library, symbol)[1], both(original, symbol)[1])
        if plugin := loaded("xla_cuda_plugin"):
            ours, theirs = (ctypes.CFUNCTYPE(c_void_p)(f)() for f in both(plugin, "GetPjrtApi"))
            self.patch(ours, ctypes.string_at(theirs, c_size_t.from_address(theirs).value))

    def cover_cupy(self):
        """What these wrap is known only to the library, which keeps it in `real_NAME`."""
        symbols = own_symbols(loaded("libgpumemtrace.so"))
        for name in CUPY_CALLS:
            if real := c_void_p.from_address(symbols[f"real_{name}"]).value:
                self.divert(symbols[name], real)
            else:
                print(f"CuPy's {name} is not wrapped", file=sys.stderr)

    def divert(self, hook, real):
        if hook and hook != real:
            self.patch(hook, JUMP + real.to_bytes(8, "little"))

    def patch(self, address, content):
        page = address - address % mmap.PAGESIZE
        access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        if libc.mprotect(page, address + len(content) - page, access):
            raise OSError("the library's code cannot be made writable")
        self.patches[address] = ctypes.string_at(address, len(content)), content

    @contextmanager
    def off(self):
        """No other thread may be in a hook at either end."""
        for address, (_, content) in self.patches.items():
            ctypes.memmove(address, content, len(content))
        try:
            yield
        finally:
            for address, (content, _) in self.patches.items():
                ctypes.memmove(address, content, len(content))
