#pragma once

#include "base/bytes.h"

/* Mesa's files have no magic number. This goes by whether the table of kernels makes sense. */
bool gallium_recognises(struct span bytes);
