// SPDX-License-Identifier: MIT
/* Turn a bare kernel into a machine that looks like the host and has the driver loaded. */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

/* In the initramfs: the host's tree, and the root that is put together from it. */
#define HOST "/host"
#define ROOT "/guest"

#define OPTIONS_9P "trans=virtio,version=9p2000.L,msize=512000,access=any"

static const struct {
	const char *type;
	const char *path;
	const char *options;
} kernel_filesystems[] = {
	{ "proc", "/proc" },
	{ "sysfs", "/sys" },
	{ "debugfs", "/sys/kernel/debug" },
	{ "tracefs", "/sys/kernel/tracing" },
	{ "cgroup2", "/sys/fs/cgroup" },
	{ "devtmpfs", "/dev" },
	{ "devpts", "/dev/pts", "ptmxmode=666" },
	{ "tmpfs", "/dev/shm" },
	{ "tmpfs", "/tmp", "size=90%" },
};

/* What udev would have made. */
static const struct {
	const char *path;
	const char *target;
} links[] = {
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "fd/0" },
	{ "/dev/stdout", "fd/1" },
	{ "/dev/stderr", "fd/2" },
	{ "/dev/npu-vm-control", "vport0p2" },
};

static void make_directories(char *path)
{
	/* The mount that follows reports whatever goes wrong here. */
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
	mkdir(path, 0755);
}

static void mount_in_root(const char *source, const char *path, const char *type,
			  unsigned long flags, const char *options)
{
	char target[sizeof(ROOT) + PATH_MAX];

	snprintf(target, sizeof(target), ROOT "%s", path);
	make_directories(target);
	if (mount(source, target, type, flags, options))
		fail("mount %s", path);
}

static void bind_from_host(const char *path)
{
	char source[sizeof(HOST) + PATH_MAX];

	snprintf(source, sizeof(source), HOST "%s", path);
	mount_in_root(source, path, NULL, MS_BIND, NULL);
}

/* Only the page cache that mmap() needs, so that each side sees the other's changes. */
static void mount_current_directory(const char *path)
{
	mount_in_root("cwd", path, "9p", 0, OPTIONS_9P ",cache=mmap");
}

/* Load the modules in a directory of the initramfs, whose names give the order. */
static void load_modules(const char *pattern, const char *args)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd < 0 || syscall(SYS_finit_module, fd, args, 0))
			fail("load %s", strrchr(path, '/') + 1);
		close(fd);
	}
	globfree(&found);
}

void system_load_modules(const char *npu_args)
{
	load_modules("/modules/*.ko", "");
	load_modules("/npu.ko", npu_args);
}

void system_mount(const struct request *request)
{
	bool in_root = !strcmp(request->directory, "/");

	if (mount("host", HOST, "9p", MS_RDONLY, OPTIONS_9P ",cache=loose"))
		fail("mount the host's files");
	/* Mounted last, a current directory of / would hide all the others. */
	if (in_root)
		mount_current_directory("/");
	else
		bind_from_host("/");

	for (size_t i = 0; i < ARRAY_SIZE(kernel_filesystems); i++)
		mount_in_root(kernel_filesystems[i].type, kernel_filesystems[i].path,
			      kernel_filesystems[i].type, 0, kernel_filesystems[i].options);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlink(links[i].target, links[i].path))
			fail("create %s", links[i].path);
	for (size_t i = 0; i < request->visible.count; i++)
		bind_from_host(request->visible.items[i]);
	if (!in_root)
		mount_current_directory(request->directory);
}

static void start_loopback(void)
{
	struct ifreq interface = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &interface))
		fail("start the loopback interface");
	close(fd);
}

/* The driver cannot ask for them itself on 6.12. A user's own kernel may have none. */
static void allow_huge_buffers(void)
{
	static const char mode[] = "within_size";
	int fd = open("/sys/kernel/mm/transparent_hugepage/shmem_enabled", O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	if (write(fd, mode, strlen(mode)) < 0)
		fail("give shmem huge pages");
	close(fd);
}

void system_enter(const char *directory)
{
	/* After a plain chroot(), the kernel would refuse to create user namespaces. */
	if (chdir(ROOT) || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir(directory))
		fail("enter %s", directory);
	start_loopback();
	allow_huge_buffers();
}
