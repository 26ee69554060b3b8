/* --netdev on the command line: which interfaces, and which fabric is theirs. */
#pragma once

#include "cli/shape.h"

/* Takes "IF[,IF]" into netdev_names, and checks each. It reports errors. */
int netdev_parse(const char *list);

/* The fabric that all share who ask for those interfaces in this network namespace. */
const char *netdev_fabric_name(void);

/* A fabric on this namespace's interfaces that is up, or else has left failure records; or NULL. */
const char *netdev_find_fabric(void);

/* Whether the fabric that is up under @name is what @shape asks for. It reports if not. */
int netdev_check_fabric(const char *name, const struct shape *shape);
