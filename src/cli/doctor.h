/* What the files of `ibweave doctor` share. */
#pragma once

#include "base/util.h"

#include <limits.h>

enum grade {
	GOOD,
	WARNING,
	FAILURE
};

struct finding {
	enum grade grade;
	char text[PATH_MAX + 128];
	const char *remedy;
};

__printf(3, 4) struct finding found(enum grade grade, const char *remedy, const char *format, ...);

#define good(...) found(GOOD, NULL, __VA_ARGS__)

/* These return whether anything has failed. */
bool finding_print(const char *name, struct finding finding);
/* For the interfaces that netdev_parse() has taken. */
bool doctor_check_netdevs(void);
