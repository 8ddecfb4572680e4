/* SPDX-License-Identifier: MIT */
/*
 * The NPU's PCI identity and registers. Documentation/hardware.rst explains them.
 *
 * Registers are little-endian and 32 bits wide, but for those marked 64, which
 * take one 64-bit access or two 32-bit ones.
 */
#ifndef NPU_REGS_H
#define NPU_REGS_H

#define NPU_PCI_VENDOR 0x1af4
#define NPU_PCI_DEVICE 0x10f0
#define NPU_PCI_CLASS  0x1200

#define NPU_BAR_REGS	  0
#define NPU_BAR_REGS_SIZE 0x10000
#define NPU_BAR_MSIX	  2

#define NPU_VECTOR_ADMIN 0 /* NPU_REG_ADMIN_NOTIFY fired, or the device halted */
#define NPU_VECTOR_JOBS	 1 /* some queue's NPU_QREG_NOTIFY fired */
#define NPU_NUM_VECTORS	 2

/* Identity and geometry: read-only. */
#define NPU_REG_MAGIC	       0x000
#define NPU_REG_VERSION	       0x004 /* major << 16 | minor */
#define NPU_REG_ROWS	       0x008
#define NPU_REG_COLS	       0x00c
#define NPU_REG_CLOCK_MHZ      0x010
#define NPU_REG_SRAM_SLOTS     0x014
#define NPU_REG_LINK_MBPS      0x018
#define NPU_REG_WEIGHT_MBPS    0x01c
#define NPU_REG_WEIGHT_BUFFERS 0x020
#define NPU_REG_ACTIVATION_KIB 0x024
#define NPU_REG_NUM_QUEUES     0x028
#define NPU_REG_NUM_CONTEXTS   0x02c

#define NPU_MAGIC	  0x2155504e /* "NPU!" */
#define NPU_VERSION_MAJOR 1
#define NPU_VERSION_MINOR 0

/* Control. */
#define NPU_REG_CONTROL	   0x100
#define NPU_CONTROL_ENABLE 0x1 /* clearing it parks the running job */
#define NPU_CONTROL_RESET  0x2 /* reads 1 until the reset is over */

#define NPU_REG_STATE	  0x104 /* read-only: NPU_STATE_* */
#define NPU_STATE_STOPPED 0
#define NPU_STATE_RUNNING 1
#define NPU_STATE_HALTED  2 /* only a reset leaves this state */

#define NPU_REG_HALT_STATUS    0x108 /* read-only: the enum npu_status that halted it */
#define NPU_REG_ACCESS_ERROR   0x10c /* NPU_ACCESS_* << 16 | offset; any write clears it */
#define NPU_ACCESS_NO_REGISTER 1     /* unknown offset, or wrong size or alignment */
#define NPU_ACCESS_READ_ONLY   2
#define NPU_ACCESS_BAD_VALUE   3
#define NPU_ACCESS_NOT_STOPPED 4 /* a set-up register was written while enabled */
#define NPU_ACCESS_NO_QUEUE    5 /* the queue does not exist */

#define NPU_REG_PROGRESS     0x110 /* read-only: slices and admin commands finished */
#define NPU_REG_ACTIVE_QUEUE 0x114 /* read-only: who has the engine, or NPU_NO_QUEUE */
#define NPU_NO_QUEUE	     0xffffffff

/* Set-up: writable only while stopped. */
#define NPU_REG_SYSTEM_ROOT 0x200 /* 64: DMA address of context 0's top page table */
#define NPU_REG_SYSTEM_AREA 0x208 /* 64: address in context 0 of struct npu_system_area */

/* Counts are free-running, start at 0 after a reset and wrap at 2^32. */
#define NPU_REG_ADMIN_DOORBELL 0x300 /* admin commands written */
#define NPU_REG_ADMIN_NOTIFY   0x304 /* interrupt once, when this many are done */
#define NPU_REG_USES_READ      0x308 /* weight-use records consumed */

/* 64, read-only: totals since reset, indexed by enum npu_counter. */
#define NPU_REG_COUNTER(i) (0x400 + 8 * (i))

/* A block of registers for each queue. Sequence numbers in them are cut to 32 bits. */
#define NPU_REG_QUEUES	    0x8000
#define NPU_QUEUE_REGS_SIZE 0x20
#define NPU_REG_QUEUE(q)    (NPU_REG_QUEUES + NPU_QUEUE_REGS_SIZE * (q))
#define NPU_QREG_DOORBELL   0x00 /* the last job written to the ring */
#define NPU_QREG_NOTIFY	    0x04 /* interrupt once, when this job is complete or if it is already */
#define NPU_QREG_ENGINE_NS  0x08 /* 64, read-only: engine time since the queue was created */

#endif /* NPU_REGS_H */
