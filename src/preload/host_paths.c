/* The files that tell one host from another. uapi/sysfs_net.c makes them. */
#include "base/registry.h"
#include "preload/host.h"

REDIRECT(boot_id, "/proc/sys/kernel/random/boot_id");
REDIRECT(host_name, "/proc/sys/kernel/hostname");
REDIRECT(interface, "/sys/class/net/" IPOIB_NAME);
REDIRECT(interfaces, "/sys/class/net", .listing_only = true);
