/* Where this installation's parts are. All is found from the executable, so it can be moved. */
#pragma once

#include <limits.h>

/* A link to `ibweave`, beside it: `ibweave rsh` for launchers that take only one word. */
#define RSH_PROGRAM "ibweave-rsh"

/* The folder that holds `ibweave`. Both functions report failure. */
int find_bin_folder(char path[PATH_MAX]);
/* libibweave.so. */
int find_library(char path[PATH_MAX]);
