/* The fields of the performance management agent's attributes, for the console's PerformanceSet. */
#pragma once

#include "net/fabric.h"

enum pma_attribute {
	PMA_PORT_COUNTERS,
	PMA_PORT_COUNTERS_EXTENDED,
	PMA_XMIT_DISCARD_DETAILS,
	PMA_RCV_ERROR_DETAILS,
};

/*
 * As perfquery prints it. NULL for the @index after the last, beyond which none may be asked for.
 */
const char *pma_field_name(enum pma_attribute attribute, unsigned int index);

void pma_field_set(const struct port *port, enum pma_attribute attribute, unsigned int index,
		   u64 value);
