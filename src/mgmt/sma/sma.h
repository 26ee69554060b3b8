/*
 * The subnet management agent of every node, as other agents see it.
 *
 * A port's cap_mask has IBV_PORT_SM while a program holds its issm device, and observers hear of
 * that as PORT_CHANGED_CAP_MASK.
 */
#pragma once

#include "net/fabric.h"
#include "wire/mad.h"

/*
 * Encodes an attribute (UMAD_SM_ATTR_*) as a SubnGet that entered the node by @port would get it,
 * but with an M_Key of 0. Returns the MAD status: not 0 if the node has no such block or port.
 *
 * @modifier is the attribute's own:
 *   PortInfo                  the port's number
 *   GUIDInfo, LinearFT        the block
 *   P_KeyTable                the block, and on a switch the port's number << 16
 *   MulticastFT               the block, and the position << 28
 *   SLtoVL                    on a switch, the input port << 8 and the output port
 *   VLArbitration             the block (1 low, 3 high) << 16, and the port's number
 */
u16 sma_get(struct port *port, u16 attribute, u32 modifier, u8 data[UMAD_LEN_SMP_DATA]);

/* Clears a switch's PortStateChange, as a manager does once it has seen the change. */
void sma_acknowledge_change(const struct node *node);

/* Tells the port's subnet manager that its link has had too many errors. */
void trap_link_integrity(struct port *port);
