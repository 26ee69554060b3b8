/* Byte order conversions whose types sparse can check, which libc's are not. */
#pragma once

#include "base/util.h"

#include <endian.h>
#include <linux/types.h>

#ifdef __CHECKER__
#define __force __attribute__((force))
#else
#define __force
#endif

#define cpu_to_be16(x) ((__force __be16)htobe16(x))
#define cpu_to_be32(x) ((__force __be32)htobe32(x))
#define cpu_to_be64(x) ((__force __be64)htobe64(x))

static inline u16 be16_to_cpu(__be16 x)
{
	return be16toh((__force u16)x);
}

static inline u32 be32_to_cpu(__be32 x)
{
	return be32toh((__force u32)x);
}

static inline u64 be64_to_cpu(__be64 x)
{
	return be64toh((__force u64)x);
}
