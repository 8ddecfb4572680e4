/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Doing things to the machine, from a guest that runs with "npu-vm --control". @npu counts the
 * --device options from 0. On failure each prints why and returns a negative errno.
 */
#ifndef SELFTEST_VM_H
#define SELFTEST_VM_H

/* Adds to the device's fault script, as Documentation/faults.rst describes. */
int vm_fault(unsigned int npu, const char *script);
long vm_faults_struck(unsigned int npu);

/* Presses the slot's button. The kernel removes the device five seconds later. */
int vm_unplug(unsigned int npu);

/* Puts a new device in the slot, once the old one has left. The kernel finds it soon after. */
int vm_plug(unsigned int npu);

/* Stops the whole machine for @ms of the host's time. */
int vm_pause(unsigned int ms);

/* Suspends to RAM, which resets the devices, and returns after the resume. */
int vm_suspend(void);

/* How often the host has seen the machine asleep. */
long vm_suspends(void);

#endif /* SELFTEST_VM_H */
