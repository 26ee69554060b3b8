#include "proto/version.h"

#include "proto/socket.h"

const char ibweave_version[] = IBWEAVE_VERSION;
