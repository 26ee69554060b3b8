/* The options that describe a new fabric, which `run` and `up` share. */
#pragma once

#include "net/fabric.h"

#include <getopt.h>

struct shape {
	bool given; /* any of the options */
	u64 hosts, adapters;
	u64 radix, levels;
	u64 mtu;
	bool has_sm_option;
	const char *file;
	struct fabric_options options;
};

enum {
	OPTION_HOSTS = 0x100,
	OPTION_FAT_TREE,
	OPTION_TOPOLOGY,
	OPTION_ADAPTERS,
	OPTION_ROCE,
	OPTION_MTU,
	OPTION_NETDEV,
	OPTION_SM,
	OPTION_PRIVATE_PORTS,
	OPTION_MEMLOCK,
	OPTION_STRICT,
	OPTION_SEED,
};

/* clang-format off */
#define SHAPE_OPTIONS \
	{ "hosts", required_argument, NULL, OPTION_HOSTS }, \
	{ "fat-tree", required_argument, NULL, OPTION_FAT_TREE }, \
	{ "topology", required_argument, NULL, OPTION_TOPOLOGY }, \
	{ "adapters", required_argument, NULL, OPTION_ADAPTERS }, \
	{ "roce", no_argument, NULL, OPTION_ROCE }, \
	{ "mtu", required_argument, NULL, OPTION_MTU }, \
	{ "netdev", required_argument, NULL, OPTION_NETDEV }, \
	{ "sm", required_argument, NULL, OPTION_SM }, \
	{ "private-ports", no_argument, NULL, OPTION_PRIVATE_PORTS }, \
	{ "memlock", required_argument, NULL, OPTION_MEMLOCK }, \
	{ "strict", no_argument, NULL, OPTION_STRICT }, \
	{ "seed", required_argument, NULL, OPTION_SEED }

#define SHAPE_HELP \
	"SHAPE:\n" \
	"  --hosts N                hosts host1 to hostN (2)\n" \
	"  --fat-tree RADIX,LEVELS  a full fat tree\n" \
	"  --topology FILE          from ibnetdiscover, iblinkinfo, ibdiagnet, Slurm or ibsim\n" \
	"  --adapters N             adapters in each generated host (1)\n" \
	"  --roce                   Ethernet with RoCE v1 and v2, in place of InfiniBand\n" \
	"  --mtu BYTES              the interfaces' MTU under --roce (1500)\n" \
	"  --netdev IF[,IF]         this machine, with RoCE v2 on each real interface\n" \
	"  --sm builtin|none        with none, ports wait for a subnet manager of yours\n" \
	"  --private-ports          each host has TCP and UDP ports of its own\n" \
	"  --memlock BYTES          what a process may lock; takes K, M, G and T\n" \
	"  --strict                 use the freedom that hardware has, and report misuse\n" \
	"  --seed N                 for faults and --strict\n"
/* clang-format on */

void shape_init(struct shape *shape);

/* Takes what getopt_long() returned. Returns -ENOENT if that is not ours; reports other errors. */
int shape_parse(struct shape *shape, int option, const char *argument);

/*
 * Creates the runtime folder if need be, makes $IBWEAVE_RUNTIME_DIR absolute, and takes the
 * fabric's lock. It reports failure.
 */
int shape_lock(const char *name);

/* Starts the fabric, whose lock the caller holds. Returns the daemon's pid; reports failure. */
int shape_start(const struct shape *shape, const char *name, bool persistent);
