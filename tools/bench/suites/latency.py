# SPDX-License-Identifier: MIT
"""The cost of a small job, against a null ioctl and an NVMe read in the same guest."""

from collections.abc import Iterator

from harness import Row, in_guest

NULL_DISK = (
    "--qemu-arg=-blockdev",
    "--qemu-arg=driver=null-co,node-name=null",
    "--qemu-arg=-device",
    "--qemu-arg=nvme,serial=null,drive=null",
)


def rows() -> Iterator[Row]:
    commands = (["npu", "bench", "latency", "--json"], ["modprobe", "nvme"], ["npu-bench-nvme"])
    ours, disk = in_guest(commands, *NULL_DISK)
    job, null = ours["round_trip_us"], ours["null_ioctl_us"]
    yield Row("1x64x64 round trip", job, "us", "null ioctl", null, at_most=6)
    yield Row("1x64x64 round trip", job, "us", "NVMe null read", disk["read_us"], at_most=1 / 8)
    yield Row("one more 1x64x64", ours["extra_matmul_us"], "us", "null ioctl", null, at_most=0.5)
