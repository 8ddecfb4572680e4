// SPDX-License-Identifier: MIT
/* On a kernel with kmemleak, look for leaks before the machine stops. The console gets any found. */

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

#define KMEMLEAK "/sys/kernel/debug/kmemleak"

/* kmemleak says nothing of an object younger than this. */
#define MIN_AGE_SECONDS 5

static void scan(int fd)
{
	if (write(fd, "scan", 4) < 0)
		fail("scan for leaks in the kernel");
}

void leaks_scan(void)
{
	int fd = open(KMEMLEAK, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	/* What only the driver points to is a leak too. The command may have unloaded it already. */
	syscall(SYS_delete_module, "npu", O_NONBLOCK);
	/* An object counts as leaked once two scans have found it unchanged. */
	scan(fd);
	sleep(MIN_AGE_SECONDS);
	scan(fd);
	close(fd);
}
