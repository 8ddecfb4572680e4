// SPDX-License-Identifier: GPL-2.0-or-later

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "vm.h"

#define CONTROL_PORT "/dev/npu-vm-control"

/* The chipset's registers that place and enable the ACPI ports. */
#define LPC_CONFIG	"/sys/bus/pci/devices/0000:00:1f.0/config"
#define LPC_ACPI_OFFSET 0x40
#define LPC_ACPI_SIZE	5

#define RETRY_US      10000
#define PLUG_ATTEMPTS 2000

static int complain(const char *what)
{
	int error = errno;

	fprintf(stderr, "# %s: %s\n", what, strerror(error));
	return -error;
}

/* Carries on through signals, which some tests send all the time. */
static int exchange(const char *request, char *reply, size_t size)
{
	size_t length = 0;
	ssize_t count;
	int fd, ret;

	/* The port takes one user at a time. */
	while ((fd = open(CONTROL_PORT, O_RDWR | O_CLOEXEC)) < 0 && errno == EBUSY)
		usleep(RETRY_US);
	if (fd < 0)
		return complain(CONTROL_PORT " (it needs root, and npu-vm --control)");

	count = TEMP_FAILURE_RETRY(write(fd, request, strlen(request)));
	while (count > 0 && !memchr(reply, '\n', length)) {
		count = TEMP_FAILURE_RETRY(read(fd, reply + length, size - 1 - length));
		length += count > 0 ? count : 0;
	}
	reply[length] = '\0';
	ret = count < 0 ? complain(CONTROL_PORT) : 0;
	close(fd);
	return ret;
}

/* Returns the number in the reply, or 0 if it has none. Tries again while the host refuses. */
static __attribute__((format(printf, 2, 3))) long ask(int attempts, const char *format, ...)
{
	char request[4096], reply[4096];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(request, sizeof(request), format, args);
	va_end(args);
	if (length >= (int)sizeof(request)) {
		errno = E2BIG;
		return complain(CONTROL_PORT);
	}

	for (;;) {
		int ret = exchange(request, reply, sizeof(reply));

		if (ret)
			return ret;
		if (!strncmp(reply, "ok", 2))
			return strtol(reply + 2, NULL, 10);
		if (!--attempts)
			break;
		usleep(RETRY_US);
	}
	fprintf(stderr, "# %s# %s", request, reply);
	return -EINVAL;
}

int vm_fault(unsigned int npu, const char *script)
{
	return ask(1, "fault npu%u %s\n", npu, script);
}

long vm_faults_struck(unsigned int npu)
{
	return ask(1, "get npu%u faults-struck\n", npu);
}

int vm_unplug(unsigned int npu)
{
	return ask(1, "unplug npu%u\n", npu);
}

int vm_plug(unsigned int npu)
{
	return ask(PLUG_ATTEMPTS, "plug npu%u\n", npu);
}

int vm_pause(unsigned int ms)
{
	return ask(1, "pause %u\n", ms);
}

long vm_suspends(void)
{
	return ask(1, "suspends\n");
}

int vm_suspend(void)
{
	char acpi[LPC_ACPI_SIZE];
	int lpc, ret;

	/* Without it, nobody would wake the machine. */
	if (access(CONTROL_PORT, F_OK))
		return complain(CONTROL_PORT);
	lpc = open(LPC_CONFIG, O_RDWR | O_CLOEXEC);
	if (lpc < 0)
		return complain(LPC_CONFIG);

	/* The firmware loses these, and then the next suspend would only pretend to happen. */
	if (pread(lpc, acpi, sizeof(acpi), LPC_ACPI_OFFSET) < 0)
		ret = complain(LPC_CONFIG);
	else
		ret = write_text("mem", "/sys/power/state") ? complain("suspend") : 0;
	if (!ret && pwrite(lpc, acpi, sizeof(acpi), LPC_ACPI_OFFSET) < 0)
		ret = complain(LPC_CONFIG);
	close(lpc);
	return ret;
}
