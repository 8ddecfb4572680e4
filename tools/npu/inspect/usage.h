/* SPDX-License-Identifier: MIT */
/* Who uses the NPUs, from fdinfo and sysfs. It opens no device. */
#ifndef USAGE_H
#define USAGE_H

#include <sys/types.h>

#include "common.h"

/* Counts that only grow, then sizes in bytes as they are now. */
enum quantity {
	ENGINE_NS,
	WEIGHT_SRAM_BYTES,
	WEIGHT_LINK_BYTES,
	NR_COUNTS,
	SRAM_BYTES = NR_COUNTS,
	PINNED_BYTES,
	MEMORY_BYTES,
	NR_QUANTITIES
};

#define PCI_NAME_SIZE 32

/* An open file. One that processes share is listed once, under the first of them. */
struct client_usage {
	char pci[PCI_NAME_SIZE];
	uint64_t id;
	pid_t pid;
	char command[32];
	uint64_t values[NR_QUANTITIES];
};

struct device_usage {
	char pci[PCI_NAME_SIZE];
	char node[32];
	uint64_t jobs;
	uint64_t sram_total_bytes;
	uint64_t values[NR_QUANTITIES];
};

/* @nr_hidden counts the processes that we may not look into. */
struct usage {
	double time;
	struct device_usage *devices;
	size_t nr_devices;
	struct client_usage *clients;
	size_t nr_clients;
	size_t nr_hidden;
};

void read_usage(struct usage *usage);
void free_usage(struct usage *usage);

/* The same client or device in another reading, or NULL. */
const struct client_usage *find_client_usage(const struct usage *usage,
					     const struct client_usage *client);
const struct device_usage *find_device_usage(const struct usage *usage, const char *pci);

#endif /* USAGE_H */
