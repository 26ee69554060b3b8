/* The CRC-32 of Ethernet and of the ICRC, low bit first. These take and return the bare remainder.
 */
#pragma once

#include "base/util.h"

u32 crc32_add(u32 crc, const void *bytes, size_t size);
/* The same without the processor's carry-less multiply. */
u32 crc32_add_by_table(u32 crc, const void *bytes, size_t size);

/* The remainder that @size bytes of zeros would have turned into @crc. */
u32 crc32_rewind(u32 crc, size_t size);
