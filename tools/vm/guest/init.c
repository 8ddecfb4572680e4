// SPDX-License-Identifier: MIT
/* The first process of npu-vm's guest: it runs one command for the host. */

#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init.h"

static void append(struct strings *list, char *item)
{
	list->items = reallocarray(list->items, list->count + 2, sizeof(*list->items));
	if (!list->items)
		fail("hold the command");
	list->items[list->count++] = item;
	list->items[list->count] = NULL;
}

static void receive_request(struct request *request)
{
	for (;;) {
		struct message message = channel_receive();

		switch (message.type) {
		case MSG_ARGUMENT:
			append(&request->arguments, message.data);
			continue;
		case MSG_VARIABLE:
			append(&request->environment, message.data);
			continue;
		case MSG_KEEP_VISIBLE:
			append(&request->visible, message.data);
			continue;
		case MSG_DIRECTORY:
			request->directory = message.data;
			continue;
		case MSG_MODULE_ARGS:
			request->module_args = message.data;
			continue;
		case MSG_UMASK:
			umask(message_number(&message));
			break;
		case MSG_MERGE_STDERR:
			request->merge_stderr = true;
			break;
		case MSG_WINDOW:
			request->terminal = true;
			memcpy(&request->window, message.data, sizeof(request->window));
			break;
		}
		free(message.data);
		if (message.type == MSG_START)
			return;
	}
}

int main(void)
{
	static struct request request;
	uint32_t status;
	int channel;

	if (mount("devtmpfs", "/dev", "devtmpfs", 0, NULL))
		fail("mount /dev");
	channel = channel_open();
	/* Writing waits until the port is connected; reading would see the end of the file. */
	channel_send(MSG_READY, NULL, 0);
	receive_request(&request);

	system_load_modules(request.module_args);
	system_mount(&request);
	system_enter(request.directory);
	status = command_run(&request, channel);

	sync();
	leaks_scan();
	channel_send(MSG_EXIT, &status, sizeof(status));
	for (;;)
		pause();
}
