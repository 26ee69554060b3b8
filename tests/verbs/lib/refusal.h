/* Calls that fail, and the records that they leave. */
#pragma once

#include "child.h"

#define assert_refused(creation, error)            \
	do {                                       \
		const void *created = (creation);  \
		int reported = errno;              \
                                                   \
		assert_null(created);              \
		assert_int_equal(reported, error); \
	} while (0)

/* Whether the fabric has a record of this rule that contains @text. A shell double-quotes it. */
bool has_record(const char *rule, const char *text);

/* The caller loses all its capabilities for good. */
void drop_capabilities(void);
/* Whether the caller has one, and not only in a user namespace. */
bool is_capable(int capability);
