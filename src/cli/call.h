/* Reaching a fabric's daemon from the command line. */
#pragma once

#include "base/util.h"
#include "ipc/paths.h"

#include <jansson.h>

/* Checks a fabric's name, and that the runtime folder is private. It reports failure. */
int cli_check_fabric(const char *fabric);

/* Fills in @path as fabric_path() does, and says whether something is there. */
bool cli_has_file(char path[FABRIC_PATH_BYTES], const char *fabric, const char *suffix);

/*
 * False for a name under which no fabric has ever been started. Such a name must not be locked: the
 * lock would stay, and `explain` would then find a fabric on which nothing has failed.
 */
bool cli_fabric_has_existed(const char *fabric);

/* Says that the fabric is not up, and returns -ECONNREFUSED. */
int cli_not_up(const char *fabric);

/* Connects to a fabric's daemon. It reports every failure but -ECONNREFUSED: it is not up. */
int cli_connect(const char *fabric);

/*
 * Sends @request, which it consumes, to a fabric's daemon (daemon/command.h). Returns the reply;
 * or NULL, once it has told the user why. If @fd is not NULL, it gets the reply's descriptor.
 */
json_t *cli_call(const char *fabric, json_t *request, int *fd);

/*
 * Maps a fabric's arena into this process, for a subcommand that only reads (net/fabric.h).
 * Counters are current as of this call; calling it again refreshes them. It reports failure.
 */
int cli_view(const char *fabric);
