// SPDX-License-Identifier: MIT
/* Times one 4 KiB read at a time from the guest's NVMe disk, which has nothing behind it. */
#include <fcntl.h>
#include <unistd.h>

#include "workload.h"

#define DISK "/dev/nvme0n1"
/* The driver finds its disks in the background. */
#define PROBE_SECONDS 10

static void read_block(void *fd)
{
	static char block[4096] __attribute__((aligned(4096)));

	if (pread(*(int *)fd, block, sizeof(block), 0) != sizeof(block))
		err(EXIT_FAILURE, DISK);
}

int main(void)
{
	double deadline = now() + PROBE_SECONDS;
	int fd;

	while ((fd = open(DISK, O_RDONLY | O_DIRECT)) < 0) {
		if (now() > deadline)
			err(EXIT_FAILURE, DISK);
		usleep(10000);
	}
	printf("{\"read_us\": %g}\n", measure(read_block, &fd, MEASURE_SECONDS) * 1e6);
	return EXIT_SUCCESS;
}
