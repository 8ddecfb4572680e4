/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_SUBMIT_H
#define NPU_SUBMIT_H

struct drm_device;
struct drm_file;

int npu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_SUBMIT_H */
