#include "ipc/version.h"

#include "ipc/socket.h"

const char ibweave_version[] = IBWEAVE_VERSION;
