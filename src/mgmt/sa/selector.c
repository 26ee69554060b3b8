#include "mgmt/sa/selector.h"

#define CODES (UMAD_SA_RATE_MTU_PKT_LIFE_MASK + 1)

/* Orders codes, which for rates are in no order. 0 for an invalid one. */
static unsigned int worth(enum sa_quantity quantity, u8 field)
{
	u8 code = umad_sa_get_rate_mtu_or_life(field);

	if (quantity == SA_MTU)
		return code <= IBV_MTU_4096 ? code : 0;
	return quantity == SA_RATE ? sa_rate(code) : code + 1U;
}

bool sa_demand_is_valid(enum sa_quantity quantity, u8 demand)
{
	return demand >> UMAD_SA_SELECTOR_SHIFT == UMAD_SA_SELECTOR_LARGEST_AVAIL ||
	       worth(quantity, demand);
}

bool sa_satisfies(enum sa_quantity quantity, u8 code, u8 demand)
{
	switch (demand >> UMAD_SA_SELECTOR_SHIFT) {
	case UMAD_SA_SELECTOR_GREATER_THAN:
		return worth(quantity, code) > worth(quantity, demand);
	case UMAD_SA_SELECTOR_LESS_THAN:
		return worth(quantity, code) < worth(quantity, demand);
	case UMAD_SA_SELECTOR_EXACTLY:
		return worth(quantity, code) == worth(quantity, demand);
	default:
		return true;
	}
}

u8 sa_choose(enum sa_quantity quantity, u8 limit, u8 demand)
{
	unsigned int best = 0;
	u8 chosen = 0;

	if (sa_satisfies(quantity, limit, demand))
		return sa_exactly(limit);
	for (unsigned int code = 0; code < CODES; code++) {
		unsigned int value = worth(quantity, code);

		if (value > best && value < worth(quantity, limit) &&
		    sa_satisfies(quantity, code, demand)) {
			best = value;
			chosen = sa_exactly(code);
		}
	}
	return chosen;
}

u8 sa_rate_code(unsigned int rate)
{
	u8 best = IBV_RATE_2_5_GBPS;

	for (u8 code = best; sa_rate(code); code++)
		if (sa_rate(code) <= rate && sa_rate(code) > sa_rate(best))
			best = code;
	return best;
}
