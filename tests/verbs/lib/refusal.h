/* Calls that fail, and the records that they leave. */
#pragma once

#include "child.h"
#include "command.h"

#define assert_refused(creation, error)            \
	do {                                       \
		const void *created = (creation);  \
		int reported = errno;              \
                                                   \
		assert_null(created);              \
		assert_int_equal(reported, error); \
	} while (0)

/* The caller loses all its capabilities for good. */
void drop_capabilities(void);
/* Whether the caller has one, and not only in a user namespace. */
bool is_capable(int capability);
