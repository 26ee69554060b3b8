/*
 * Descriptors that the daemon holds back from its clients. With them it can still refuse a
 * connection, keep its files current and clean up, when all others are in use.
 */
#pragma once

#include "base/util.h"

/* Fills the reserve. Returns 0, or -errno if it is not full. */
int reserve_fill(void);
/* Frees it, for work that closes all that it opens. reserve_fill() must follow. */
void reserve_release(void);

/* Can the daemon open @count more descriptors? */
bool descriptors_available(unsigned int count);
