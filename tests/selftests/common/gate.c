// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <linux/dma-buf.h>
#include <xf86drm.h>

#include "gate.h"
#include "raw.h"

/* libdrm does not install vgem's header. */
struct vgem_fence_attach {
	uint32_t handle;
	uint32_t flags;
	uint32_t fence;
	uint32_t pad;
};

struct vgem_fence_signal {
	uint32_t fence;
	uint32_t flags;
};

#define VGEM_FENCE_ATTACH DRM_IOWR(DRM_COMMAND_BASE + 1, struct vgem_fence_attach)
#define VGEM_FENCE_SIGNAL DRM_IOW(DRM_COMMAND_BASE + 2, struct vgem_fence_signal)
#define VGEM_FENCE_WRITE  1

int open_vgem(void)
{
	const char *card = first_path("/sys/devices/*/vgem/drm/card*");
	char path[32];
	int fd;

	REQUIRE(card);
	snprintf(path, sizeof(path), "/dev/dri%s", strrchr(card, '/'));
	fd = open(path, O_RDWR | O_CLOEXEC);
	REQUIRE(fd >= 0);
	return fd;
}

int vgem_create(int vgem, uint32_t *handle)
{
	struct drm_mode_create_dumb dumb = { .width = PAGE, .height = 16, .bpp = 8 };

	REQUIRE(!raw_ioctl(vgem, DRM_IOCTL_MODE_CREATE_DUMB, &dumb));
	*handle = dumb.handle;
	return raw_export(vgem, dumb.handle);
}

struct gate gate_close(void)
{
	struct dma_buf_export_sync_file export = { .flags = DMA_BUF_SYNC_READ };
	struct vgem_fence_attach attach = { .flags = VGEM_FENCE_WRITE };
	int vgem = open_vgem();
	int dma_buf = vgem_create(vgem, &attach.handle);

	REQUIRE(!raw_ioctl(vgem, VGEM_FENCE_ATTACH, &attach));
	REQUIRE(!raw_ioctl(dma_buf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &export));
	close(dma_buf);
	return (struct gate){ export.fd, vgem, attach.fence };
}

void gate_open(const struct gate *gate)
{
	struct vgem_fence_signal signal = { .fence = gate->fence };

	REQUIRE(!raw_ioctl(gate->vgem, VGEM_FENCE_SIGNAL, &signal));
}
