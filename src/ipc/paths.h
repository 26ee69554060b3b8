/*
 * Where a fabric lives.
 *
 *   RUNTIME/NAME.lock           held while the fabric starts or stops
 *   RUNTIME/NAME.failures       failure records, which outlive it
 *   RUNTIME/NAME/socket
 *   RUNTIME/NAME/addresses      "ADDRESS NAME" for each host, in order
 *   RUNTIME/NAME/hosts/HOST/    "sys" and "dev", as that host sees them
 *
 * RUNTIME is $IBWEAVE_RUNTIME_DIR, else /tmp/ibweave-UID. It does not follow $TMPDIR or
 * $XDG_RUNTIME_DIR, which differ between two shells that must find the same fabric.
 */
#pragma once

#include "base/util.h"

#define ENV_FABRIC "IBWEAVE_FABRIC"
#define ENV_HOST "IBWEAVE_HOST"
#define ENV_RUNTIME_DIR "IBWEAVE_RUNTIME_DIR"

#define DEFAULT_FABRIC "default"
#define FABRIC_NAME_MAX 48
#define FABRIC_PATH_BYTES 512

/* Letters, digits, '-' and '_': a name is part of a path. */
bool fabric_name_valid(const char *name);

/* These return -ENAMETOOLONG if the path does not fit. */
int runtime_path(char path[FABRIC_PATH_BYTES]);
/* RUNTIME/NAME with @suffix, such as "/socket" or ".lock". */
int fabric_path(char path[FABRIC_PATH_BYTES], const char *name, const char *suffix);

/* Returns -EACCES unless RUNTIME is a folder of this user's that nobody else can enter. */
int runtime_check(void);
