// SPDX-License-Identifier: MIT
/* Processes and devices come and go while they are read, so a missing file is no error. */
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "usage.h"

#define DRIVER		 "npu"
#define DRIVER_DIRECTORY "/sys/bus/pci/drivers/" DRIVER "/"
#define ACCEL_MAJOR	 261

const struct client_usage *find_client_usage(const struct usage *usage,
					     const struct client_usage *client)
{
	for (size_t i = 0; i < usage->nr_clients; i++) {
		if (usage->clients[i].id == client->id &&
		    !strcmp(usage->clients[i].pci, client->pci))
			return &usage->clients[i];
	}
	return NULL;
}

const struct device_usage *find_device_usage(const struct usage *usage, const char *pci)
{
	for (size_t i = 0; i < usage->nr_devices; i++) {
		if (!strcmp(usage->devices[i].pci, pci))
			return &usage->devices[i];
	}
	return NULL;
}

/* Gives a short file's text, without the newline at its end. */
static void read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text, 1, size - 1, file) : 0;

	text[length - (length && text[length - 1] == '\n')] = '\0';
	if (file)
		fclose(file);
}

static uint64_t read_attribute(const struct device_usage *device, const char *name)
{
	char path[PATH_MAX], text[32];

	snprintf(path, sizeof(path), DRIVER_DIRECTORY "%s/%s", device->pci, name);
	read_text(path, text, sizeof(text));
	return strtoull(text, NULL, 10);
}

static void read_devices(struct usage *usage)
{
	glob_t nodes;

	glob(DRIVER_DIRECTORY "*:*/accel/accel*", 0, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		struct device_usage *device = APPEND(usage->devices, usage->nr_devices);
		const char *pci = nodes.gl_pathv[i] + strlen(DRIVER_DIRECTORY);

		snprintf(device->pci, sizeof(device->pci), "%.*s", (int)strcspn(pci, "/"), pci);
		snprintf(device->node, sizeof(device->node), "%s", basename(pci));
		device->jobs = read_attribute(device, "counters/jobs");
		device->values[ENGINE_NS] = read_attribute(device, "counters/engine_ns");
		device->values[WEIGHT_SRAM_BYTES] = read_attribute(device,
								   "counters/weight_sram_bytes");
		device->values[WEIGHT_LINK_BYTES] = read_attribute(device,
								   "counters/weight_link_bytes");
		device->values[SRAM_BYTES] = read_attribute(device, "sram_used_bytes");
		device->sram_total_bytes = read_attribute(device, "sram_total_bytes");
	}
	globfree(&nodes);
}

static uint64_t parse_quantity(const char *text)
{
	char *unit;
	uint64_t value = strtoull(text, &unit, 10);

	if (!strcmp(unit, " KiB"))
		return value << 10;
	return !strcmp(unit, " MiB") ? value << 20 : value;
}

/* Returns whether the file is one of our driver's. */
static bool parse_fdinfo(char *text, struct client_usage *client)
{
	static const char *const keys[NR_QUANTITIES] = {
		[ENGINE_NS] = "drm-engine-npu",
		[WEIGHT_SRAM_BYTES] = "npu-weight-sram-bytes",
		[WEIGHT_LINK_BYTES] = "npu-weight-link-bytes",
		[SRAM_BYTES] = "drm-resident-sram",
		[PINNED_BYTES] = "npu-pinned-sram",
		[MEMORY_BYTES] = "drm-total-memory",
	};
	bool is_ours = false;

	while (text) {
		char *value = strsep(&text, "\n"), *key = strsep(&value, ":");

		if (!value)
			continue;
		value += strspn(value, " \t");
		if (!strcmp(key, "drm-driver"))
			is_ours = !strcmp(value, DRIVER);
		else if (!strcmp(key, "drm-pdev"))
			snprintf(client->pci, sizeof(client->pci), "%s", value);
		else if (!strcmp(key, "drm-client-id"))
			client->id = parse_quantity(value);
		for (size_t i = 0; i < NR_QUANTITIES; i++) {
			if (!strcmp(key, keys[i]))
				client->values[i] = parse_quantity(value);
		}
	}
	return is_ours;
}

static void read_client(struct usage *usage, pid_t pid, const char *fd)
{
	struct client_usage client = { .pid = pid };
	char path[PATH_MAX], text[4096];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%s", pid, fd);
	read_text(path, text, sizeof(text));
	if (!parse_fdinfo(text, &client) || find_client_usage(usage, &client))
		return;
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	read_text(path, client.command, sizeof(client.command));
	*APPEND(usage->clients, usage->nr_clients) = client;
}

static void read_process(struct usage *usage, pid_t pid)
{
	const struct dirent *fd;
	char path[PATH_MAX];
	struct stat st;
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (!fds) {
		usage->nr_hidden += errno == EACCES;
		return;
	}
	for (fd = readdir(fds); fd; fd = readdir(fds)) {
		if (!fstatat(dirfd(fds), fd->d_name, &st, 0) && S_ISCHR(st.st_mode) &&
		    major(st.st_rdev) == ACCEL_MAJOR)
			read_client(usage, pid, fd->d_name);
	}
	closedir(fds);
}

void read_usage(struct usage *usage)
{
	DIR *processes = opendir("/proc");

	if (!processes)
		err(EXIT_FAILURE, "/proc");
	*usage = (struct usage){};
	for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			read_process(usage, pid);
	}
	closedir(processes);
	/* Clients are among the newest processes, so this is close to when they were read. */
	usage->time = now();
	read_devices(usage);
}

void free_usage(struct usage *usage)
{
	free(usage->devices);
	free(usage->clients);
}
