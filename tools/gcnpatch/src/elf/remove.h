#pragma once

#include "base/bytes.h"

/* Removes a section, if there is one, with its symbols. The file must have no relocations. */
int remove_section(struct gcnpatch_buffer *file, const char *name);
