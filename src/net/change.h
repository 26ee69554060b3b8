/* Changing the fabric, and hearing of changes. For the daemon alone. */
#pragma once

#include "base/registry.h"
#include "net/fabric.h"

/* Allocates the arrays. @ports counts each node's port 0, and not NO_PORT. */
int fabric_alloc(u32 hosts, u32 nodes, u32 ports);

/*
 * Gives a node, whose guid, type and num_ports are set, its ports from @first_port on: uncabled,
 * down, and able to do 4x EDR.
 */
void node_init_ports(struct node *node, u32 first_port);

/* Makes every QP look its route up again. */
void fabric_changed(void);

enum port_change {
	PORT_CHANGED_LINK = BIT(0),   /* the link went down, or trained */
	PORT_CHANGED_ACTIVE = BIT(1), /* the state became ACTIVE, or ceased to be */
	PORT_CHANGED_LID = BIT(2),
	PORT_CHANGED_SM = BIT(3),
	PORT_CHANGED_PKEYS = BIT(4),
	PORT_CHANGED_GIDS = BIT(5),
	PORT_CHANGED_CAP_MASK = BIT(6),
	PORT_CHANGED_REREGISTER = BIT(7), /* the SM asked clients to register again */
	PORT_CHANGED_OTHER = BIT(8),
	PORT_CHANGED_NETDEVS = BIT(9),	    /* its interfaces, or their addresses or MTUs */
	PORT_CHANGED_DESCRIPTION = BIT(16), /* of its node */
};

/* Call it after writing a port's fields. It includes fabric_changed(). */
void port_changed(struct port *port, unsigned int changes);

struct port_observer {
	void (*changed)(struct port *port, unsigned int changes);
};

#define ON_PORT_CHANGE(function)                                           \
	static const struct port_observer function##_entry = { function }; \
	REGISTER(port_observers, function##_entry)

/* For the records that a link layer derives from a port. It runs before any observer. */
#define DERIVE_FROM_PORT(function)                                         \
	static const struct port_observer function##_entry = { function }; \
	REGISTER(port_derivers, function##_entry)

/* These tell the observers themselves, if anything differs. */
void port_set_state(struct port *port, enum port_state state);
int port_set_pkeys(struct port *port, unsigned int first, const u16 *pkeys, unsigned int count);

/* Replaces a port's whole GID table, and tells nobody. */
int port_store_gids(struct port *port, const struct gid_entry *table);

/* Something that may lower the width and speed that a port has just trained to. */
struct link_limit {
	void (*apply)(struct port *port);
};

#define ON_LINK_TRAINING(function)                                      \
	static const struct link_limit function##_entry = { function }; \
	REGISTER(link_limits, function##_entry)

/* Takes the link down at both ends. If it can, it then trains again: to INIT, or on Ethernet to
 * ACTIVE. */
void link_reset(struct port *port);
/* Pulls the cable, or puts it back. */
void link_set_plugged(struct port *port, bool plugged);
/* PortPhysicalState: Disabled, or Polling. */
void link_set_enabled(struct port *port, bool enabled);
/* Cables two ports, whose earlier cables are removed. */
void link_connect(struct port *a, struct port *b);
/* Trains every link that can. */
void link_train_all(void);
