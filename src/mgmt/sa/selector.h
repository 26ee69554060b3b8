/* MTUs, rates and packet lifetimes: a code of 6 bits, under a selector that says how to compare. */
#pragma once

#include "net/fabric.h"
#include "wire/sa.h"

enum sa_quantity {
	SA_MTU,
	SA_RATE,
	SA_LIFETIME
};

/* What a request asks for. Unless it gives both selector and code, anything will do. */
static inline u8 sa_demand(bool given, u8 field)
{
	return given ? field : umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_LARGEST_AVAIL, 0);
}

bool sa_demand_is_valid(enum sa_quantity quantity, u8 demand);
bool sa_satisfies(enum sa_quantity quantity, u8 code, u8 demand);

/* The most, up to @limit, that satisfies @demand, under the selector "exactly"; or 0. */
u8 sa_choose(enum sa_quantity quantity, u8 limit, u8 demand);

/* In sa_rate()'s units. */
static inline unsigned int link_rate(const struct port *port)
{
	return port->width * link_lane_rate(port->speed);
}

/* The code of the highest rate that is not above @rate. */
u8 sa_rate_code(unsigned int rate);
