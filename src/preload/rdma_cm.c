/* librdmacm reads its ABI version from here. The device itself is served by uapi/ucma.c. */
#include "base/registry.h"
#include "preload/preload.h"

REDIRECT(rdma_cm, "/sys/class/misc/rdma_cm");
