/* What kind of ConnectX an adapter claims to be. */
#pragma once

#include "net/names.h"

#define MELLANOX_OUI 0x02c9
#define MELLANOX_PCI_VENDOR 0x15b3

#define UVERBS_FIRST_MINOR 192

struct identity {
	u16 device_id;
	u16 firmware[3];
	u8 pcie_generation;
	const char *board_id;
};

/*
 * An adapter from a real cluster's dump keeps its model if libmlx5 drives that. Any other, such as
 * a ConnectX-3, shows verbs programs a ConnectX-5.
 */
const struct identity *adapter_identity(const struct node *adapter);
/* "16.35.4030". */
struct name adapter_firmware(const struct node *adapter);
