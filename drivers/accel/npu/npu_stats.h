/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_STATS_H
#define NPU_STATS_H

struct attribute_group;
struct drm_file;
struct drm_printer;
struct npu_device;

extern const struct attribute_group *npu_sysfs_groups[];

void npu_show_fdinfo(struct drm_printer *p, struct drm_file *file);
void npu_debugfs_init(struct npu_device *npu);

#endif /* NPU_STATS_H */
