/* A patched file, not yet written. */
#pragma once

#include "format/layer.h"

struct gcnpatch_result {
	struct rope bytes;
	const struct gcnpatch_file *file; /* whose mapping most of them lie in */
};

/* A copy of bytes of the file. Like writing a result, it leaves few mapped pages in memory. */
struct gcnpatch_buffer file_copy(const struct gcnpatch_file *file, struct span bytes);
