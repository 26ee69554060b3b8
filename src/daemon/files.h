/* A fabric's lock, folder and journal in the runtime folder (proto/paths.h). */
#pragma once

#include "base/util.h"

/* Takes the lock under which a fabric starts and stops. Returns a descriptor, or -errno. */
int fabric_lock(const char *name, bool wait);

/* The same, but it refuses a name that is taken by something else, and reports failure. */
int fabric_claim(const char *name);

/* Only for a private fabric: someone may be waiting on the very file of a shared name. */
void fabric_remove_lock(const char *name);

/* Is there something at @path that no fabric of this user's wrote? */
bool journal_is_foreign(const char *path);
/* Returns -EEXIST, once it has told the user, if that is so of the fabric's journal. */
int fabric_check_journal(const char *name);

/* Returns a descriptor of the folder, or -errno. It holds a flock for as long as the daemon lives.
 */
int fabric_make_folder(const char *name);
/* Removes what the fabric put in @folder, and then the folder if it is empty. */
void fabric_remove_folder(const char *name, int folder);
/* The same for a daemon that has gone. It waits for one that is on its way out. */
void fabric_remove_stale_folder(const char *name);
