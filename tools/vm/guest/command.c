// SPDX-License-Identifier: MIT
/* Run the command, and carry its input, output and signals to and from the host. */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

/* How long to wait for killed processes, one of which may be stuck in the kernel. */
#define KILL_TIMEOUT_MS 5000

/**
 * struct command - The running command.
 * @pid: Its process, which leads a session.
 * @fds: Our ends of its standard input, output and error, or -1 once closed.
 * @children: Readable when a process has ended.
 * @input: Input that it has not taken yet, if @input.data is set.
 * @input_done: Bytes of @input that it has taken.
 * @status: Its exit status as a shell would give it, or -1 while it runs.
 */
struct command {
	pid_t pid;
	int fds[3];
	int children;
	struct message input;
	size_t input_done;
	int status;
};

static __attribute__((noreturn)) void execute(const struct request *request, const int fds[3])
{
	char **argv = request->arguments.items;
	sigset_t none;
	int error;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	setsid();
	for (int i = 0; i < 3; i++)
		dup2(fds[i], i);
	closefrom(3);
	if (request->terminal)
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);

	environ = request->environment.items;
	execvp(argv[0], argv);
	error = errno;
	fprintf(stderr, "npu-vm: %s: %s\n", argv[0],
		error == ENOENT ? "command not found" : strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

static void open_pipe(int *read_end, int *write_end)
{
	int ends[2];

	if (pipe(ends))
		fail("create a pipe");
	*read_end = ends[0];
	*write_end = ends[1];
}

static void start(struct command *command, const struct request *request)
{
	int *ours = command->fds;
	int theirs[3];
	sigset_t child;

	if (request->terminal) {
		if (openpty(&ours[0], &theirs[0], NULL, NULL, &request->window))
			fail("create a terminal");
		ours[1] = dup(ours[0]);
		theirs[1] = dup(theirs[0]);
	} else {
		open_pipe(&theirs[0], &ours[0]);
		open_pipe(&ours[1], &theirs[1]);
	}
	/* One file for both keeps their order. */
	if (request->merge_stderr) {
		ours[2] = -1;
		theirs[2] = dup(theirs[1]);
	} else {
		open_pipe(&ours[2], &theirs[2]);
	}

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	command->children = signalfd(-1, &child, SFD_NONBLOCK);
	command->pid = fork();
	if (command->children < 0 || command->pid < 0)
		fail("start a process");
	if (!command->pid)
		execute(request, theirs);

	for (int i = 0; i < 3; i++) {
		close(theirs[i]);
		if (ours[i] >= 0)
			fcntl(ours[i], F_SETFL, O_NONBLOCK);
	}
}

static void close_stream(struct command *command, int stream)
{
	close(command->fds[stream]);
	command->fds[stream] = -1;
}

/* Returns whether there was any output. */
static bool forward_output(struct command *command, int stream)
{
	static char buffer[CHUNK_SIZE];
	ssize_t count = read(command->fds[stream], buffer, sizeof(buffer));

	if (count > 0)
		channel_send(stream == STDOUT_FILENO ? MSG_STDOUT : MSG_STDERR, buffer, count);
	else if (!count || errno != EAGAIN)
		close_stream(command, stream);
	return count > 0;
}

static void forward_input(struct command *command)
{
	struct message *input = &command->input;
	ssize_t count = 0;

	if (input->size)
		count = write(command->fds[STDIN_FILENO], input->data + command->input_done,
			      input->size - command->input_done);
	if (count < 0 && errno == EAGAIN)
		return;
	if (count > 0) {
		command->input_done += count;
		if (command->input_done < input->size)
			return;
		channel_send(MSG_WANT_STDIN, NULL, 0);
	} else {
		close_stream(command, STDIN_FILENO);
	}
	free(input->data);
	input->data = NULL;
	command->input_done = 0;
}

static void obey_host(struct command *command)
{
	struct message message = channel_receive();

	switch (message.type) {
	case MSG_STDIN:
		command->input = message;
		forward_input(command);
		return;
	case MSG_SIGNAL:
		/* Until it has run, the child has no group of its own. */
		if (kill(-command->pid, (int)message_number(&message)))
			kill(command->pid, (int)message_number(&message));
		break;
	case MSG_WINDOW:
		ioctl(command->fds[STDOUT_FILENO], TIOCSWINSZ, message.data);
		break;
	case MSG_CLOSE:
		close_stream(command, (int)message_number(&message));
		break;
	}
	free(message.data);
}

/* Collect the processes that have ended, orphans too. Returns whether any remain. */
static bool reap(struct command *command)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(command->children, &info, sizeof(info)) < 0 && errno != EAGAIN)
		fail("wait for the command");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == command->pid)
			command->status = WIFEXITED(status) ? WEXITSTATUS(status) :
							      128 + WTERMSIG(status);
	return !pid;
}

/* End what the command left running, while a warning that this provokes can still be seen. */
static void finish(struct command *command)
{
	struct pollfd children = { command->children, POLLIN };

	kill(-1, SIGKILL);
	while (reap(command) && poll(&children, 1, KILL_TIMEOUT_MS) > 0)
		;
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
		while (forward_output(command, stream))
			;
}

uint32_t command_run(const struct request *request, int channel)
{
	struct command command = { .status = -1 };

	start(&command, request);
	channel_send(MSG_WANT_STDIN, NULL, 0);

	while (command.status < 0) {
		struct pollfd events[] = {
			{ command.input.data ? command.fds[STDIN_FILENO] : -1, POLLOUT },
			{ command.fds[STDOUT_FILENO], POLLIN },
			{ command.fds[STDERR_FILENO], POLLIN },
			{ channel, POLLIN },
			{ command.children, POLLIN },
		};

		if (poll(events, ARRAY_SIZE(events), -1) < 0)
			fail("wait for the command");
		if (events[STDIN_FILENO].revents)
			forward_input(&command);
		for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
			if (events[stream].revents)
				forward_output(&command, stream);
		if (events[3].revents)
			obey_host(&command);
		if (events[4].revents)
			reap(&command);
	}
	finish(&command);
	return command.status;
}
