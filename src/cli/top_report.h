/* A sample as tables, or as JSON. The busiest come first. */
#pragma once

#include "cli/top_sample.h"

struct top_view {
	const char *fabric;
	bool all_ports;		    /* else adapters' ports, and switches' that have errors */
	unsigned int rows, columns; /* of the terminal; UINT_MAX where there is none */
};

void top_print_tables(const struct sample *sample, const struct top_view *view);
void top_print_json(const struct sample *sample, const struct top_view *view);
