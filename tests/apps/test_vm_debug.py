# SPDX-License-Identifier: MIT
"""The debug kernel's checks are really on: a module with known bugs does not get past npu-vm."""

import os
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]

MODULE = """
#include <linux/module.h>
#include <linux/slab.h>

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);
static void *volatile pointer;
static volatile int bits = 40;

static noinline void leak(void)
{
	for (int i = 0; i < 8; i++)
		pointer = kmalloc(1000, GFP_KERNEL);
}

static void nest(struct mutex *outer, struct mutex *inner)
{
	guard(mutex)(outer);
	guard(mutex)(inner);
}

static int __init bugs_init(void)
{
	leak();
	nest(&first, &second);
	nest(&second, &first);
	kfree(pointer);
	bits = 1 << bits;
	bits = *(char *)pointer;
	return 0;
}
module_init(bugs_init);
MODULE_DESCRIPTION("One bug for each checker");
MODULE_LICENSE("Dual MIT/GPL");
"""


def test_each_checker_reports_its_bug(tmp_path):
    (tmp_path / "bugs.c").write_text(MODULE)
    (tmp_path / "Kbuild").write_text("obj-m := bugs.o\n")
    headers = (TOP / "build/vm/kernels/debug/tree/headers").resolve()
    subprocess.run(
        ["make", "-s", "-C", headers, f"M={tmp_path}"], env={"PATH": os.environ["PATH"]}, check=True
    )

    result = subprocess.run(
        ["npu-vm", "--kernel", "debug", "--", "insmod", "bugs.ko"],
        cwd=tmp_path,
        input="",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 125
    assert "possible circular locking dependency" in result.stderr
    assert "UBSAN: shift-out-of-bounds" in result.stderr
    assert "KASAN: slab-use-after-free" in result.stderr
    assert "unreferenced object" in result.stderr
