// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "session.h"

/* What shells give for a command that cannot be run, and add to the number of a signal. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND	127
#define EXIT_SIGNAL	128

error_t parse_command(int key, struct argp_state *state, char ***command)
{
	if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "name a command to run");
	if (key != ARGP_KEY_ARGS)
		return ARGP_ERR_UNKNOWN;
	*command = state->argv + state->next;
	state->next = state->argc;
	return 0;
}

/* The log has no name, so nothing is left behind; the command finds it through /proc. */
static int create_log(void)
{
	const char *directory = getenv("TMPDIR");
	char *name = format_text("%s/npu-log-XXXXXX", directory && *directory ? directory : "/tmp");
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0 || unlink(name))
		err(EXIT_FAILURE, "cannot create %s", name);
	free(name);
	name = format_text("/proc/%d/fd/%d", getpid(), fd);
	setenv(NPU_LOG_VARIABLE, name, 1);
	free(name);
	return fd;
}

static volatile sig_atomic_t child;

/* A signal from the terminal reaches the command by itself. Either way, we stay to report. */
static void forward_signal(int number, siginfo_t *info, void *context)
{
	if (child > 0 && info->si_code != SI_KERNEL)
		kill(child, number);
}

static void run_child(struct session *session, char **command, unsigned int flags)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction forward = { .sa_sigaction = forward_signal,
				     .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction old[ARRAY_SIZE(signals)];
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigaction(signals[i], NULL, &old[i]);
		if (old[i].sa_handler != SIG_IGN)
			sigaction(signals[i], &forward, NULL);
	}
	posix_spawn_file_actions_init(&actions);
	if (flags & SESSION_KEEP_STDOUT)
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	errno = posix_spawnp(&pid, command[0], &actions, NULL, command, environ);
	if (errno)
		err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", command[0]);
	posix_spawn_file_actions_destroy(&actions);

	child = pid;
	if (waitpid(pid, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot wait for %s", command[0]);
	child = 0;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &old[i], NULL);

	session->was_killed = WIFSIGNALED(status);
	session->status = session->was_killed ? EXIT_SIGNAL + WTERMSIG(status) :
						WEXITSTATUS(status);
	if (session->was_killed)
		warnx("%s: %s", command[0], strsignal(WTERMSIG(status)));
}

struct reader {
	struct session *session;
	void *clients;
	void *programs;
	void *jobs;
	size_t nr_clients;
};

static int compare_handles(const struct npu_log_header *a, const struct npu_log_header *b)
{
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->handle, b->handle);
}

static int compare_clients(const void *a, const void *b)
{
	return compare_handles(&((const struct client *)a)->open->header,
			       &((const struct client *)b)->open->header);
}

static int compare_programs(const void *first, const void *second)
{
	const struct npu_log_job *a = ((const struct program *)first)->first_job;
	const struct npu_log_job *b = ((const struct program *)second)->first_job;

	return compare_handles(&a->header, &b->header) ?:
		       COMPARE(a->count, b->count)     ?:
		       memcmp(a->commands, b->commands, a->count * sizeof(*a->commands));
}

static int compare_jobs(const void *first, const void *second)
{
	const struct npu_log_job *a = ((const struct job *)first)->record;
	const struct npu_log_job *b = ((const struct job *)second)->record;

	return compare_handles(&a->header, &b->header) ?:
		       COMPARE(a->queue, b->queue)     ?:
							 COMPARE(a->seqno, b->seqno);
}

static struct client *find_client(struct reader *reader, const struct npu_log_header *header)
{
	struct npu_log_open other = { .header = *header };
	struct client key = { &other }, *client, **found;
	bool is_new;

	if (header->type != NPU_LOG_OPEN) {
		found = tfind(&key, &reader->clients, compare_clients);
		return found ? *found : NULL;
	}
	key.open = (const struct npu_log_open *)header;
	client = intern(&reader->clients, &key, sizeof(key), compare_clients, &is_new);
	client->program = printable(key.open->program, sizeof(key.open->program));
	client->number = ++reader->nr_clients;
	return client;
}

static struct job *add_job(struct reader *reader, struct client *client,
			   const struct npu_log_job *record)
{
	struct program key = { record, client }, *program;
	struct session *session = reader->session;
	bool is_new;

	program = intern(&reader->programs, &key, sizeof(key), compare_programs, &is_new);
	if (is_new) {
		*APPEND(session->programs, session->nr_programs) = program;
		program->number = session->nr_programs;
	}
	program->nr_jobs++;
	return intern(&reader->jobs, &(struct job){ record, NULL, program }, sizeof(struct job),
		      compare_jobs, &is_new);
}

static struct job *find_job(struct reader *reader, const struct npu_log_header *header,
			    uint64_t queue, uint64_t seqno)
{
	struct npu_log_job record = { .header = *header, .queue = queue, .seqno = seqno };
	struct job **found = tfind(&(struct job){ &record }, &reader->jobs, compare_jobs);

	return found ? *found : NULL;
}

/* Returns false for a record whose handle or job is not in the log. */
static bool link_event(struct reader *reader, struct event *event)
{
	const struct npu_log_sample *sample = (const void *)event->header;
	const struct npu_log_done *done = (const void *)event->header;
	const struct npu_log_call *call = (const void *)event->header;

	event->client = find_client(reader, event->header);
	if (!event->client)
		return false;
	switch (event->header->type) {
	case NPU_LOG_CLOSE:
		event->client->is_closed = true;
		return true;
	case NPU_LOG_JOB:
		event->job = add_job(reader, event->client, (const void *)event->header);
		return true;
	case NPU_LOG_DONE:
		event->job = find_job(reader, event->header, done->queue, done->completion.seqno);
		if (event->job)
			event->job->done = done;
		return event->job;
	case NPU_LOG_CALL:
		event->job = find_job(reader, event->header, call->queue, call->seqno);
		if (event->job && !event->job->wait)
			event->job->wait = call;
		return true;
	case NPU_LOG_SAMPLE:
		event->job = find_job(reader, event->header, sample->queue, sample->seqno);
		return event->job && sample->command < event->job->record->count;
	case NPU_LOG_MISUSE:
		return ((const struct npu_log_misuse *)event->header)->kind < NPU_MISUSES;
	default:
		return true;
	}
}

static bool is_whole(const struct npu_log_header *header, size_t available)
{
	static const size_t sizes[NPU_LOG_TYPES] = {
		[NPU_LOG_OPEN] = sizeof(struct npu_log_open),
		[NPU_LOG_CLOSE] = sizeof(struct npu_log_header),
		[NPU_LOG_ALLOC] = sizeof(struct npu_log_memory),
		[NPU_LOG_FREE] = sizeof(struct npu_log_memory),
		[NPU_LOG_JOB] = sizeof(struct npu_log_job),
		[NPU_LOG_DONE] = sizeof(struct npu_log_done),
		[NPU_LOG_CALL] = sizeof(struct npu_log_call),
		[NPU_LOG_MISUSE] = sizeof(struct npu_log_misuse),
		[NPU_LOG_SAMPLE] = sizeof(struct npu_log_sample),
	};
	uint64_t size;

	if (available < sizeof(*header) || header->version != NPU_LOG_VERSION ||
	    header->type >= NPU_LOG_TYPES || available < sizes[header->type])
		return false;
	size = sizes[header->type];
	if (header->type == NPU_LOG_JOB)
		size += ((const struct npu_log_job *)header)->count *
			(uint64_t)(sizeof(struct npu_command) + sizeof(uint64_t));
	return header->size == size && size <= available;
}

static void read_log(struct session *session, int fd)
{
	struct reader reader = { session };
	struct statvfs space;
	size_t size, offset;
	const char *log = load_file(fd, "the log", &size);

	for (offset = 0; is_whole((const void *)(log + offset), size - offset);) {
		struct event event = { (const void *)(log + offset) };

		if (link_event(&reader, &event))
			*APPEND(session->events, session->nr_events) = event;
		offset += event.header->size;
	}

	if (!fstatvfs(fd, &space) && space.f_blocks && !space.f_bavail)
		die("the log filled its file system: set TMPDIR to a larger one");
	/* A signal can cut the last write short. */
	if (offset < size && !session->was_killed)
		die("the log is damaged at byte %zu: is the command's libnpu the same version as npu?",
		    offset);
	if (!reader.nr_clients)
		warnx("the command did not open a device with libnpu");
}

void run_session(struct session *session, char **command, unsigned int flags)
{
	int fd = create_log();

	*session = (struct session){};
	if (flags & SESSION_CHECK)
		setenv(NPU_LOG_CHECK_VARIABLE, "1", 1);
	else
		unsetenv(NPU_LOG_CHECK_VARIABLE);
	run_child(session, command, flags);
	unsetenv(NPU_LOG_VARIABLE);
	read_log(session, fd);
	close(fd);
}

void pass_on_failure(const struct session *session)
{
	if (session->status)
		exit(session->status);
}
