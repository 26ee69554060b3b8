/* The environment that puts a program, and all that it starts, on a host. */
#pragma once

#include <stdbool.h>

/* Changes this process's environment. It reports failure. */
int environment_enter(const char *fabric, const char *host, bool simulates_hosts);
