/* The fabric's part of `ibweave status --json`. Its fields are promised: add, but never rename. */
#pragma once

#include <jansson.h>

/*
 * Adds hosts, switches and links, from cli_view(): for a large fabric they would bloat the daemon.
 */
void status_add_fabric(json_t *status);
