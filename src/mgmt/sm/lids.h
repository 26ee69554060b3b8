/* The built-in manager's LIDs. They are unique across islands, so that islands can join. */
#pragma once

#include "net/fabric.h"

/*
 * Gives a LID to each managed end port, keeping the one that it has if that is valid and free.
 * Returns how many ports have a LID that they did not have at the last call, or -ENOSPC if some
 * got none.
 */
int sm_assign_lids(void);
void sm_forget_lids(void);

/* The port that a LID is given to, whose link may be down; or NULL. */
struct port *sm_lid_owner(u16 lid);
u16 sm_top_lid(void);
