// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A GPU with no hardware, for the guests: NVIDIA's major number, and a DRM device whose clients are
// busy for as much of the time as the parameter `percent` says.

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/seq_file.h>

#define NVIDIA_MAJOR 195
#define NAME "standin_gpu"

static DEFINE_SPINLOCK(lock);
static unsigned int percent;
static u64 busy_ns;
static u64 counted_until;

static u64 advance(const unsigned int* new_percent) {
  u64 now, busy;
  spin_lock(&lock);
  now = ktime_get_ns();
  busy = busy_ns += (now - counted_until) / 100 * percent;
  counted_until = now;
  if (new_percent) percent = *new_percent;
  spin_unlock(&lock);
  return busy;
}

static int set_percent(const char* text, const struct kernel_param* parameter) {
  unsigned int value;
  const int error = kstrtouint(text, 10, &value);
  if (!error) advance(&value);
  return error;
}

static const struct kernel_param_ops percent_operations = {.set = set_percent};
module_param_cb(percent, &percent_operations, NULL, 0200);

static void show_fdinfo(struct seq_file* out, struct file* file) {
  seq_printf(out, "drm-driver:\t" NAME "\ndrm-client-id:\t%lu\n",
             (unsigned long)file / 8 % 1000000);
  seq_printf(out, "drm-engine-compute:\t%llu ns\ndrm-resident-vram:\t64 MiB\n", advance(NULL));
}

static const struct file_operations drm_operations = {
    .owner = THIS_MODULE,
    .open = drm_open,
    .release = drm_release,
    .unlocked_ioctl = drm_ioctl,
    .show_fdinfo = show_fdinfo,
#ifdef FOP_UNSIGNED_OFFSET
    .fop_flags = FOP_UNSIGNED_OFFSET,
#endif
};

static struct drm_driver driver = {.driver_features = DRIVER_RENDER,
                                   .fops = &drm_operations,
                                   .name = NAME,
                                   .desc = NAME,
                                   .date = "0"};

static long accept_ioctl(struct file* file, unsigned int command, unsigned long argument) {
  return 0;
}

static const struct file_operations nvidia_operations = {.owner = THIS_MODULE,
                                                         .unlocked_ioctl = accept_ioctl};

static struct platform_device* parent;
static struct drm_device* device;

static int __init plug(void) {
  int error = register_chrdev(NVIDIA_MAJOR, "nvidia", &nvidia_operations);
  if (error) return error;
  parent = platform_device_register_simple(NAME, PLATFORM_DEVID_NONE, NULL, 0);
  error = PTR_ERR_OR_ZERO(parent);
  if (error) goto no_parent;
  device = drm_dev_alloc(&driver, &parent->dev);
  error = PTR_ERR_OR_ZERO(device);
  if (error) goto no_device;
  error = drm_dev_register(device, 0);
  if (!error) return 0;

  drm_dev_put(device);
no_device:
  platform_device_unregister(parent);
no_parent:
  unregister_chrdev(NVIDIA_MAJOR, "nvidia");
  return error;
}

static void __exit unplug(void) {
  drm_dev_unregister(device);
  drm_dev_put(device);
  platform_device_unregister(parent);
  unregister_chrdev(NVIDIA_MAJOR, "nvidia");
}

module_init(plug);
module_exit(unplug);
MODULE_DESCRIPTION("A stand-in GPU for gputally's tests");
MODULE_LICENSE("Dual MIT/GPL");
