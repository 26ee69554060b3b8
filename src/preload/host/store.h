/* Opening what is in the host's tree, whose files may not be written as ordinary ones are. */
#pragma once

#include "base/util.h"

/*
 * Returns true if it has dealt with the call: @result is then a descriptor or -errno. @actual is
 * where @path has been redirected to, or @path itself.
 */
bool store_open(int folder, const char *path, const char *actual, int flags, int *result);
