/* Clang's offload bundles, plain and compressed. */
#pragma once

#include "format/layer.h"

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define CCOB_MAGIC "CCOB"

/* HIP aligns bundles, and the entries in them, to this. */
#define BUNDLE_ALIGNMENT 4096

/* Whether these bytes start with the header of a ROCm code object. */
bool is_code_object(struct span contents);

/* How many of these bytes belong to the bundle that they start with. */
int bundle_size(struct span bytes, size_t *size);
int ccob_size(struct span bytes, size_t *size);
