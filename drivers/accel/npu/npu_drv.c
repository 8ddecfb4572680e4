// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The module, the PCI driver and the DRM file. */

#include <linux/module.h>
#include <linux/pci.h>
#include <linux/uaccess.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_ioctl.h>

#include "npu_bo.h"
#include "npu_drv.h"
#include "npu_pm.h"
#include "npu_queue.h"
#include "npu_sram.h"
#include "npu_stats.h"
#include "npu_submit.h"
#include "npu_vm.h"

unsigned int npu_job_time_limit_ms = 60 * MSEC_PER_SEC;
module_param_named(job_time_limit_ms, npu_job_time_limit_ms, uint, 0444);
MODULE_PARM_DESC(job_time_limit_ms, "Engine time that one job may use (default 60000, 0 for any)");

struct workqueue_struct *npu_cleanup_wq;

static int npu_open(struct drm_device *drm, struct drm_file *file)
{
	struct npu_client *client __free(kfree) = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	int idx;

	if (!client)
		return -ENOMEM;

	client->npu = to_npu_device(drm);
	client->id = file->client_id;
	xa_init_flags(&client->queues, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&client->pins);

	if (!drm_dev_enter(drm, &idx))
		return -ENODEV;
	client->vm = npu_vm_create(client->npu, client);
	drm_dev_exit(idx);
	if (IS_ERR(client->vm))
		return PTR_ERR(client->vm);

	file->driver_priv = no_free_ptr(client);
	return 0;
}

static void npu_postclose(struct drm_device *drm, struct drm_file *file)
{
	struct npu_client *client = to_npu_client(file);

	npu_queue_close_all(file);
	npu_vm_destroy(client->vm);
	npu_sram_remove_client(client);
	kfree(client);
}

static int npu_query_answer(struct drm_npu_query *args, const void *answer, u32 size)
{
	void __user *to = u64_to_user_ptr(args->data);
	u32 copied = min(args->size, size);

	if (copy_to_user(to, answer, copied) || clear_user(to + copied, args->size - copied))
		return -EFAULT;

	args->size = size;
	return 0;
}

static int npu_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_device *npu = to_npu_device(drm);
	struct drm_npu_query *args = data;
	u64 counters[NPU_NUM_COUNTERS];
	struct drm_npu_sram_info sram;

	switch (args->type) {
	case DRM_NPU_QUERY_DEVICE:
		return npu_query_answer(args, &npu->info, sizeof(npu->info));
	case DRM_NPU_QUERY_COUNTERS:
		npu_device_read_counters(npu, counters);
		return npu_query_answer(args, counters, sizeof(counters));
	case DRM_NPU_QUERY_SRAM:
		npu_sram_query(npu, to_npu_client(file), &sram);
		return npu_query_answer(args, &sram, sizeof(sram));
	default:
		return npu_reject(npu, -EINVAL, "unknown query %u", args->type);
	}
}

static const struct drm_ioctl_desc npu_ioctls[] = {
	DRM_IOCTL_DEF_DRV(NPU_QUERY, npu_query_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_BO_CREATE, npu_bo_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_BO_INFO, npu_bo_info_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_BIND, npu_bind_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_UNBIND, npu_unbind_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_SEAL, npu_seal_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_RESIDENCY, npu_residency_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_QUEUE_CREATE, npu_queue_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_QUEUE_DESTROY, npu_queue_destroy_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_QUEUE_EVENTFD, npu_queue_eventfd_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_SUBMIT, npu_submit_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_WAIT, npu_wait_ioctl, 0),
};

static const struct file_operations npu_fops = {
	.owner = THIS_MODULE,
	DRM_ACCEL_FOPS,
	.show_fdinfo = drm_show_fdinfo,
};

static const struct drm_driver npu_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM | DRIVER_SYNCOBJ |
			   DRIVER_SYNCOBJ_TIMELINE,
	.open = npu_open,
	.postclose = npu_postclose,
	.show_fdinfo = npu_show_fdinfo,
	.gem_create_object = npu_bo_alloc_shmem,
	.gem_prime_import = npu_prime_import,
	.ioctls = npu_ioctls,
	.num_ioctls = ARRAY_SIZE(npu_ioctls),
	.fops = &npu_fops,
	.name = "npu",
	.desc = "Systolic-array NPU",
	.major = 1,
	.minor = 0,
};

static int npu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct npu_device *npu;
	int ret;

	npu = devm_drm_dev_alloc(&pdev->dev, &npu_drm_driver, struct npu_device, drm);
	if (IS_ERR(npu))
		return PTR_ERR(npu);
	pci_set_drvdata(pdev, npu);

	ret = npu_device_init(npu);
	if (ret)
		return ret;

	ret = drm_dev_register(&npu->drm, 0);
	if (ret) {
		npu_device_fini(npu);
		return ret;
	}

	npu_debugfs_init(npu);
	npu_pm_enable(npu);
	return 0;
}

static void npu_remove(struct pci_dev *pdev)
{
	struct npu_device *npu = pci_get_drvdata(pdev);

	npu_pm_disable(npu);
	drm_dev_unplug(&npu->drm);
	npu_device_fini(npu);
}

/* The next kernel must not find it doing DMA. */
static void npu_shutdown(struct pci_dev *pdev)
{
	npu_device_shut_down(pci_get_drvdata(pdev));
}

static const struct pci_device_id npu_pci_ids[] = {
	{ PCI_DEVICE(NPU_PCI_VENDOR, NPU_PCI_DEVICE) },
	{},
};
MODULE_DEVICE_TABLE(pci, npu_pci_ids);

static struct pci_driver npu_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = npu_pci_ids,
	.probe = npu_probe,
	.remove = npu_remove,
	.shutdown = npu_shutdown,
	.err_handler = &npu_error_handlers,
	.driver.pm = pm_ptr(&npu_pm_ops),
	.dev_groups = npu_sysfs_groups,
};

static int __init npu_init(void)
{
	int ret;

	npu_cleanup_wq = alloc_workqueue("npu-cleanup", WQ_UNBOUND, 0);
	if (!npu_cleanup_wq)
		return -ENOMEM;

	ret = pci_register_driver(&npu_pci_driver);
	if (ret)
		destroy_workqueue(npu_cleanup_wq);
	return ret;
}
module_init(npu_init);

static void __exit npu_exit(void)
{
	pci_unregister_driver(&npu_pci_driver);
	destroy_workqueue(npu_cleanup_wq);
}
module_exit(npu_exit);

MODULE_DESCRIPTION("Systolic-array NPU");
MODULE_LICENSE("Dual MIT/GPL");
