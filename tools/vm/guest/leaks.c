// SPDX-License-Identifier: MIT
/* On a kernel with kmemleak, look for leaks before the machine stops. */

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "init.h"

#define KMEMLEAK "/sys/kernel/debug/kmemleak"
#define DRIVER	 "/sys/bus/pci/drivers/npu/"

/* kmemleak says nothing of an object younger than this. */
#define MIN_AGE_SECONDS	 5
#define MAX_REPORT_LINES 300

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		fail("write %s to %s", text, path);
	close(fd);
}

/* What a device still points to has leaked too. The module stays, to give the report its names. */
static void unbind_devices(void)
{
	glob_t devices;

	if (glob(DRIVER "*:*", 0, NULL, &devices))
		return;
	for (size_t i = 0; i < devices.gl_pathc; i++)
		write_file(DRIVER "unbind", devices.gl_pathv[i] + strlen(DRIVER));
	globfree(&devices);
}

void leaks_scan(void)
{
	char line[256];
	FILE *report;

	if (access(KMEMLEAK, F_OK))
		return;
	unbind_devices();
	/* An object counts as leaked once two scans have found it unchanged. */
	write_file(KMEMLEAK, "scan");
	sleep(MIN_AGE_SECONDS);
	write_file(KMEMLEAK, "scan");

	/* Our output is the console. The kernel's own messages might get there too late. */
	report = fopen(KMEMLEAK, "re");
	if (!report)
		fail("read " KMEMLEAK);
	for (int i = 0; i < MAX_REPORT_LINES && fgets(line, sizeof(line), report); i++)
		fputs(line, stdout);
	fclose(report);
	fflush(stdout);
	tcdrain(STDOUT_FILENO);
}
