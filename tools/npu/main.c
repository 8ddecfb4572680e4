// SPDX-License-Identifier: MIT
/* npu: the command line of the NPU. */
#include <string.h>

#include "command.h"

const char *argp_program_version = "npu " VERSION;

static const struct command npu_commands[] = {
	{ "info", "describe the device and what it has done", info_command },
	{ "matmul", "multiply matrices from .npy files", matmul_command },
	{ "bench", "time an operation or a round trip", bench_command },
	{ "estimate", "predict a network's cycles and energy", estimate_command },
	{ "top", "show who uses the device, live", top_command },
	{ "trace", "record a program's timeline, and say what bounds it", trace_command },
	{ "check", "find a program's misuse of the device", check_command },
	{ "disasm", "show the commands of a program, trace or coredump", disasm_command },
	{ NULL },
};

void run_command(const struct command *commands, const char *doc, int argc, char **argv)
{
	struct argp argp = { .args_doc = "COMMAND [ARG...]", .doc = doc };
	struct argp_option *help;
	size_t count = 0;
	char name[64];
	int first;

	for (; commands[count].name; count++) {
		if (argc < 2 || strcmp(argv[1], commands[count].name))
			continue;
		snprintf(name, sizeof(name), "%s %s", argv[0], argv[1]);
		argv[1] = name;
		commands[count].run(argc - 1, argv + 1);
		return;
	}

	/* What remains is a request for help, or a mistake. */
	help = host_alloc(count + 2, sizeof(*help));
	help[0].doc = "Commands:";
	for (size_t i = 0; i < count; i++)
		help[i + 1] = (struct argp_option){ commands[i].name, .doc = commands[i].summary,
						    .flags = OPTION_DOC | OPTION_NO_USAGE };
	argp.options = help;
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, &first, NULL);
	if (first < argc)
		warnx("'%s' is not a command of %s", argv[first], argv[0]);
	argp_help(&argp, stderr, ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_SEE, argv[0]);
	exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
	static char name[] = "npu";

	argp_err_exit_status = EXIT_USAGE;
	argv[0] = name;
	run_command(npu_commands,
		    "Use the NPU from the command line. Each command has its own --help.\v"
		    "NPU_DEVICE chooses the device: a node such as /dev/accel/accel1, 'sim', or "
		    "'sim:KEY=VALUE,...'. Unset, it means the first real one.",
		    argc, argv);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write standard output");
	return EXIT_SUCCESS;
}
