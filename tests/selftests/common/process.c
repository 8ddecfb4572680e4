// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs.h"
#include "process.h"

long number_from_environment(const char *name, long unset)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 0) : unset;
}

int count_fds(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	if (!directory)
		give_up(__FILE__, __LINE__, "opendir()");
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static FILE *open_text(const char *path)
{
	FILE *file = fopen(path, "re");

	if (!file)
		give_up(__FILE__, __LINE__, path);
	return file;
}

int count_mappings(void)
{
	FILE *maps = open_text("/proc/self/maps");
	int count = 0;

	for (int c = getc(maps); c != EOF; c = getc(maps))
		count += c == '\n';
	fclose(maps);
	return count;
}

long read_proc_value(const char *path, const char *key)
{
	FILE *file = open_text(path);
	char line[256];

	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key))) {
			fclose(file);
			return strtol(line + strlen(key), NULL, 10);
		}
	}
	give_up(__FILE__, __LINE__, key);
}

bool child_succeeds(pid_t child)
{
	int status;

	return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}

static volatile sig_atomic_t nr_signals;

static void count_signal(int number)
{
	nr_signals++;
}

void start_signals(void)
{
	struct itimerval period = { .it_interval.tv_usec = 500, .it_value.tv_usec = 500 };

	nr_signals = 0;
	MUST(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_signal }, NULL));
	MUST(setitimer(ITIMER_REAL, &period, NULL));
}

int stop_signals(void)
{
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	return nr_signals;
}
