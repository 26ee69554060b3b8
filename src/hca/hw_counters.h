/* A port's hw_counters, in the order that mlx5 has them. sysfs and netlink both show these. */
#pragma once

#include "net/fabric.h"

extern const unsigned int num_hw_counters;

const char *hw_counter_name(unsigned int index);
/* Verbs traffic shows only after pending_counters_fold_all(). */
u64 hw_counter_read(const struct port *port, unsigned int index);
void hw_counters_reset(const struct port *port);
