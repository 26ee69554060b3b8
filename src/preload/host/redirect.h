/* Paths that belong to the host, and are found in its tree under the fabric's folder. */
#pragma once

#include "base/util.h"

#define REDIRECTED_BYTES 1536

/* Returns @path itself, or its place in the host's tree, written to @buffer. */
const char *redirect_path(const char *path, char buffer[REDIRECTED_BYTES]);

#define REDIRECTED(path) redirect_path(path, __builtin_alloca(REDIRECTED_BYTES))

/* The same, for a path that may be relative to @folder. */
const char *redirect_at(int folder, const char *path, char buffer[REDIRECTED_BYTES]);

#define REDIRECTED_AT(folder, path) redirect_at(folder, path, __builtin_alloca(REDIRECTED_BYTES))

/* The same, for a folder that is about to be listed. */
const char *redirect_listing(const char *path, char buffer[REDIRECTED_BYTES]);

#define REDIRECTED_LISTING(path) redirect_listing(path, __builtin_alloca(REDIRECTED_BYTES))

/* Turns a path in the host's tree back into what the program would call it, in place. */
char *redirect_undo(char *path);

/* What follows "/dev/infiniband/", or NULL. */
const char *redirect_device_name(const char *path);
