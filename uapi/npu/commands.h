/* SPDX-License-Identifier: MIT */
/* The commands that clients write and the NPU runs. */
#ifndef NPU_COMMANDS_H
#define NPU_COMMANDS_H

#include <linux/types.h>

/* Commands are this long, and lists of them are aligned to it. */
#define NPU_COMMAND_SIZE 256

/* The command's output stays on the chip, as the input of the next one. */
#define NPU_COMMAND_CHAIN 0x1
/* The most commands that can be chained together. */
#define NPU_MAX_CHAIN 8

struct npu_command {
	__le16 opcode;
	__le16 flags;
	__u8 body[NPU_COMMAND_SIZE - 4];
};

#endif /* NPU_COMMANDS_H */
