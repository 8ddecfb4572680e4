/* SPDX-License-Identifier: MIT */
#ifndef NPU_VM_INIT_H
#define NPU_VM_INIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

/* The most data in one MSG_STDIN, MSG_STDOUT or MSG_STDERR. */
#define CHUNK_SIZE 65536

/*
 * Host and guest exchange messages over one virtio serial port: a 32-bit type, a 32-bit size, and
 * that many bytes. npuvm/channel.py is the other end.
 */
enum message_type {
	/* From the host, to describe the command. Numbers are 32 bits wide. */
	MSG_ARGUMENT = 'a',
	MSG_VARIABLE = 'v',
	MSG_DIRECTORY = 'd',
	MSG_KEEP_VISIBLE = 'k',
	MSG_MODULE_ARGS = 'm',
	MSG_UMASK = 'u',
	MSG_MERGE_STDERR = '2',
	MSG_START = 's',
	/* From the host, while it runs. Before MSG_START, MSG_WINDOW asks for a terminal. */
	MSG_WINDOW = 'w',
	MSG_STDIN = 'i', /* empty at the end of the input */
	MSG_SIGNAL = 'g',
	MSG_CLOSE = 'c', /* nobody reads this file descriptor's output any more */
	/* From the guest. */
	MSG_READY = 'R',
	MSG_WANT_STDIN = 'I', /* one MSG_STDIN at a time, so that none delays a signal */
	MSG_STDOUT = 'O',
	MSG_STDERR = 'E',
	MSG_EXIT = 'X',
	MSG_FAILURE = 'F',
};

/**
 * struct message - A message from the host.
 * @type: An &enum message_type.
 * @size: Bytes in @data, not counting the NUL that follows them.
 * @data: The contents, which the receiver frees.
 */
struct message {
	uint32_t type;
	uint32_t size;
	char *data;
};

/**
 * struct strings - A growing list.
 * @items: The strings, and then NULL.
 * @count: How many there are.
 */
struct strings {
	char **items;
	size_t count;
};

/**
 * struct request - What the host wants run.
 * @arguments: The command.
 * @environment: Its variables.
 * @visible: Host directories that the guest's own /tmp must not hide.
 * @directory: The current directory.
 * @module_args: Parameters of npu.ko.
 * @window: The size of the terminal.
 * @terminal: Standard input and output are a terminal.
 * @merge_stderr: Standard error is the same file as standard output.
 */
struct request {
	struct strings arguments;
	struct strings environment;
	struct strings visible;
	char *directory;
	char *module_args;
	struct winsize window;
	bool terminal;
	bool merge_stderr;
};

/* channel.c */
int channel_open(void);
void channel_send(enum message_type type, const void *data, uint32_t size);
struct message channel_receive(void);
uint32_t message_number(const struct message *message);
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* system.c */
void system_mount(const struct request *request);
void system_load_modules(const char *npu_args);
void system_enter(const char *directory);

/* leaks.c */
void leaks_scan(void);

/* command.c */
uint32_t command_run(const struct request *request, int channel);

#endif
