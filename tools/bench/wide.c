// SPDX-License-Identifier: MIT
/*
 * usage: npu-bench-wide SECONDS WORK..., each as workload_parse() takes it.
 * Times each inside a program that is long enough to hide the round trip.
 */
#include "workload.h"

#define JOB_SECONDS 1e-3

int main(int argc, char **argv)
{
	struct npu_device *dev;

	check(npu_open(NULL, &dev));
	for (int i = 2; i < argc; i++) {
		unsigned int repeats = 1;
		struct workload work;
		double seconds;

		workload_parse(&work, argv[i]);
		seconds = workload_time(dev, &work, &repeats, JOB_SECONDS, strtod(argv[1], NULL));
		printf("{\"gops\": %g}\n", workload_gops(&work, seconds / repeats));
	}
	npu_close(dev);
	return EXIT_SUCCESS;
}
