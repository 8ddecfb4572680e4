// SPDX-License-Identifier: MIT
/* The guest's end of the connection to npu-vm. */

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "init.h"

#define PORT_PATH "/dev/vport0p1"

static int port = -1;

/* QEMU runs with -no-reboot, so this ends it. */
static __attribute__((noreturn)) void stop_machine(void)
{
	reboot(RB_AUTOBOOT);
	_exit(1);
}

/* Tell the host what could not be done, and errno. It ends the machine once it has read that. */
void fail(const char *format, ...)
{
	const char *cause = strerror(errno);
	char what[4096], text[4200];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	snprintf(text, sizeof(text), "cannot %s: %s", what, cause);
	if (port < 0) {
		fprintf(stderr, "%s\n", text);
		stop_machine();
	}
	channel_send(MSG_FAILURE, text, strlen(text));
	for (;;)
		pause();
}

int channel_open(void)
{
	/* The port appears once the virtio driver's worker has heard of it. */
	for (int tries = 0; tries < 30000; tries++) {
		port = open(PORT_PATH, O_RDWR | O_CLOEXEC);
		if (port >= 0)
			return port;
		usleep(1000);
	}
	fail("open " PORT_PATH);
}

static void write_all(const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(port, (const char *)data + done, size - done);

		if (count <= 0)
			stop_machine();
		done += count;
	}
}

static void read_all(void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = read(port, (char *)data + done, size - done);

		if (count <= 0)
			stop_machine();
		done += count;
	}
}

void channel_send(enum message_type type, const void *data, uint32_t size)
{
	uint32_t header[] = { type, size };

	write_all(header, sizeof(header));
	write_all(data, size);
}

struct message channel_receive(void)
{
	uint32_t header[2];
	char *data;

	read_all(header, sizeof(header));
	/* The padding ends a string, and lets any message be read as a number or a window size. */
	data = calloc(1, header[1] + sizeof(struct winsize));
	if (!data)
		fail("hold a message of %u bytes", header[1]);
	read_all(data, header[1]);
	return (struct message){ .type = header[0], .size = header[1], .data = data };
}

uint32_t message_number(const struct message *message)
{
	uint32_t number;

	memcpy(&number, message->data, sizeof(number));
	return number;
}
