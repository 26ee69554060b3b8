/* Pages of the uverbs file that libmlx5 maps. The page number's second byte is a command. */
#pragma once

#include "base/util.h"

#include <rdma/mlx5-abi.h>

#define MMAP_OFFSET(command, index) ((((u64)(command) << 8) + (index)) * PAGE_BYTES)

#define CLOCK_PAGE_OFFSET MMAP_OFFSET(MLX5_IB_MMAP_CORE_CLOCK, 0)
#define CLOCK_INFO_OFFSET MMAP_OFFSET(MLX5_IB_MMAP_CLOCK_INFO, MLX5_IB_CLOCK_INFO_V1)
#define DEVICE_MEMORY_OFFSET MMAP_OFFSET(MLX5_IB_MMAP_DEVICE_MEM, 0)

/* Doorbell pages (engine/uar.h). A context's ids run from 1 to this, and then start again. */
#define UAR_PAGES 4096
#define UAR_OFFSET(id) MMAP_OFFSET(0x100, (id) % UAR_PAGES)
