// SPDX-License-Identifier: MIT
/* An output file that appears whole or not at all: written beside its place, then renamed. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool.h"

static const char *output_path;
static char destination[PATH_MAX];
static char temporary[PATH_MAX + 16];

static void __attribute__((noreturn)) die_writing(void)
{
	err(EXIT_FAILURE, "cannot write %s", output_path);
}

static void remove_temporary(void)
{
	if (temporary[0])
		unlink(temporary);
}

static void remove_and_raise(int number)
{
	remove_temporary();
	raise(number);
}

static void carry_on(int number)
{
}

static void remove_temporary_on_exit(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU };
	struct sigaction action = { .sa_handler = remove_and_raise, .sa_flags = SA_RESETHAND };
	struct sigaction old;

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	/* A file size limit then fails the write, with a message. A child would inherit SIG_IGN. */
	signal(SIGXFSZ, carry_on);
	atexit(remove_temporary);
}

static FILE *open_temporary(mode_t mode)
{
	char directory[PATH_MAX];
	int fd;

	remove_temporary_on_exit();
	memcpy(directory, destination, sizeof(directory));
	snprintf(temporary, sizeof(temporary), "%s/.npu-XXXXXX", dirname(directory));
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0) {
		temporary[0] = '\0';
		return NULL;
	}
	/* Some file systems have no modes, which is no reason to fail. */
	fchmod(fd, mode);
	return fdopen(fd, "wb");
}

FILE *output_open(const char *path)
{
	mode_t mask = umask(0);
	struct stat st;
	FILE *file;

	umask(mask);
	output_path = path;
	if (!strcmp(path, "-")) {
		if (isatty(STDOUT_FILENO))
			die_usage(
				"the output is not for a terminal: name a file, or redirect standard output");
		return stdout;
	}

	if (stat(path, &st)) {
		if (errno != ENOENT)
			die_writing();
		snprintf(destination, sizeof(destination), "%s", path);
		file = open_temporary(0666 & ~mask);
	} else if (!S_ISREG(st.st_mode)) {
		file = fopen(path, "wbe");
	} else {
		/* A symbolic link stays, and a file that is write-protected is not replaced. */
		if (!realpath(path, destination) || access(destination, W_OK))
			die_writing();
		file = open_temporary(st.st_mode & 0777);
	}
	if (!file)
		die_writing();
	return file;
}

void output_write(FILE *file, const void *data, size_t size)
{
	if (fwrite(data, 1, size, file) != size)
		die_writing();
}

void output_commit(FILE *file)
{
	if (fflush(file) || ferror(file))
		die_writing();
	if (temporary[0] && (fsync(fileno(file)) || rename(temporary, destination)))
		die_writing();
	temporary[0] = '\0';
	if (file != stdout && fclose(file))
		die_writing();
}
