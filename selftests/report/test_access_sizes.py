# SPDX-License-Identifier: GPL-2.0-only
"""The verdict of --contention for accesses at different offsets that may overlap."""
from lib import perf_writer as perf
from lib.runner import HOST, run_on

INSTRUCTIONS = {
    "load1": "movzbl (%rdi), %eax", "load4": "mov (%rdi), %eax", "load8": "mov (%rdi), %rax",
    "load16": "movdqu (%rdi), %xmm0", "load64": "vmovdqu64 (%rdi), %zmm0", "masked": "vmovdqu64 (%rdi), %zmm0{%k1}",
    "string": "rep movsb", "add8": "lock addq $1, (%rdi)", "store4": "mov %eax, (%rdi)",
    "store32": "vmovdqu %ymm0, (%rdi)",
}
BASE, TEXT_OFFSET, UNMAPPED_IP = 0x400000, 0x1000, 0x900000
HITM = perf.LOAD | perf.LVL_HIT | perf.LVL_L3 | perf.SNOOP_HITM
IVY_BRIDGE = "GenuineIntel,6,62,4"


def get_verdict(host, load, load_offset, store, store_offset, cpuid=perf.SKYLAKE):
    """An instruction of None has no binary."""
    def pack_access(data_src, tid, name, offset):
        ip = BASE + TEXT_OFFSET + 16 * list(INSTRUCTIONS).index(name) if name else UNMAPPED_IP
        return perf.pack_sample(data_src, tid=tid, ip=ip, address=0x601000 + offset)

    perf.write_file(host.dir / "memhop.data", [
        perf.pack_mmap("/app", BASE, 2 * TEXT_OFFSET), pack_access(HITM, 10, load, load_offset),
        pack_access(perf.STORE, 11, store, store_offset)], cpuid=cpuid)
    return host.get_rows("report", "--contention", "--symfs", ".")[0]["verdict"].removesuffix(" sharing")


@run_on(HOST)
def test_verdict_follows_the_sizes_of_the_instructions(host):
    (host.dir / "app.s").write_text(".globl _start\n_start:\n" +
                                    "".join(f".balign 16\n{text}\n" for text in INSTRUCTIONS.values()))
    host.run_on_host("gcc -static -nostdlib app.s -o app")
    for *accesses, expected in (
            ("load8", 0, "store4", 8, "false"), ("load4", 0, "store4", 4, "false"), ("load1", 0, "store4", 1, "false"),
            ("load8", 0, "store4", 4, "true"), ("load16", 4, "add8", 16, "true"), ("load64", 0, "store4", 60, "true"),
            ("load4", 28, "store32", 0, "true"), ("add8", 32, "store32", 0, "false"),
            ("masked", 0, "store4", 8, ""), ("string", 0, "store4", 8, ""),
            (None, 0, None, 8, ""), (None, 8, None, 0, ""), (None, 8, None, 16, "false"), (None, 8, None, 8, "true"),
            ("load8", 0, None, 8, "false"), ("store4", 0, "store4", 8, "")):
        assert get_verdict(host, *accesses) == expected, accesses
    assert get_verdict(host, "load8", 0, "store4", 8, IVY_BRIDGE) == ""
