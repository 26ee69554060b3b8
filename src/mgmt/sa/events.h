/* The events that the SA reports to those who have subscribed with an InformInfo. */
#pragma once

#include "net/fabric.h"
#include "wire/sa.h"

void sa_forward_trap(const struct port *issuer, const struct smp_notice *trap);

/* After a sweep: traps 64 and 65, for the ports that have come into reach or left it. */
void sa_announce_ports(void);
