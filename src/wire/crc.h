/* A packet's two checksums. */
#pragma once

#include "wire/packet.h"

/* Adds the ICRC, and on InfiniBand the VCRC, to a packet that has been ended. For one thread only.
 */
void wire_add_crcs(struct wire_packet *packet);
