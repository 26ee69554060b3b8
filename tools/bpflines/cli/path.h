/* File names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A path without its folders. */
const char *path_leaf(const char *path);

/* A copy, to be freed, without "." and empty parts, and with ".." resolved by the text alone. */
char *path_normal(const char *path);

/* Whether both exist and are one regular file or folder. */
bool path_is_same_file(const char *a, const char *b);

/* A path that leads to the same file as another, or NULL. */
const char *path_find_repeated(const char *const *paths, size_t count);
