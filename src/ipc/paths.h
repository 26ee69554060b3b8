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
#define ENV_HAIRPIN "IBWEAVE_HAIRPIN"
#define ENV_HOST "IBWEAVE_HOST"
#define ENV_MACHINE_MEMLOCK "IBWEAVE_MACHINE_MEMLOCK"
#define ENV_RUNTIME_DIR "IBWEAVE_RUNTIME_DIR"
/* Unless ASAN_OPTIONS sets this to 0, a linked AddressSanitizer refuses to follow a preload. */
#define ASAN_LINK_ORDER "verify_asan_link_order"

#define LOCK_SUFFIX ".lock"
/* In a fabric's folder. daemon/files.c lists all that may be there, and removes nothing else. */
#define SOCKET_FILE "socket"
#define LOG_FILE "log"
#define ADDRESSES_FILE "addresses"
#define LIBRARY_LINK "libibweave.so"

#define DEFAULT_FABRIC "default"
#define FABRIC_NAME_MAX 48
#define FABRIC_PATH_BYTES 512

/* Letters, digits, '-' and '_': a name is part of a path. */
bool fabric_name_valid(const char *name);

/* These give an absolute path, and return -ENAMETOOLONG if it does not fit. */
int runtime_path(char path[FABRIC_PATH_BYTES]);
/* RUNTIME/NAME with @suffix, such as "/socket" or ".lock". */
int fabric_path(char path[FABRIC_PATH_BYTES], const char *name, const char *suffix);

static inline bool is_no_space(long err)
{
	return err == -ENOSPC || err == -EDQUOT;
}

#define NO_SPACE_ADVICE "make room there, or set " ENV_RUNTIME_DIR

/* Returns -EACCES unless RUNTIME is a folder of this user's that nobody else can enter. */
int runtime_check(void);
