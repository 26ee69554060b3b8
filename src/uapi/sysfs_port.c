/* An adapter's ports in sysfs: their attributes, tables and counters. */
#include "fabric/change.h"
#include "fabric/counters.h"
#include "uapi/sysfs.h"

#include <inttypes.h>
#include <stdio.h>

static const struct counter_file {
	const char *name;
	enum counter counter;
	u8 bits;  /* where the PMA's counter stops */
	u8 shift; /* data is counted in words of four bytes */
} pma_counters[] = {
	{ "port_xmit_data", COUNTER_XMIT_BYTES, 64, 2 },
	{ "port_rcv_data", COUNTER_RCV_BYTES, 64, 2 },
	{ "port_xmit_packets", COUNTER_XMIT_PACKETS, 64, 0 },
	{ "port_rcv_packets", COUNTER_RCV_PACKETS, 64, 0 },
	{ "multicast_xmit_packets", COUNTER_MULTICAST_XMIT_PACKETS, 64, 0 },
	{ "multicast_rcv_packets", COUNTER_MULTICAST_RCV_PACKETS, 64, 0 },
	{ "symbol_error", COUNTER_SYMBOL_ERRORS, 16, 0 },
	{ "link_error_recovery", COUNTER_LINK_ERROR_RECOVERY, 8, 0 },
	{ "link_downed", COUNTER_LINK_DOWNED, 8, 0 },
	{ "port_rcv_errors", COUNTER_RCV_ERRORS, 16, 0 },
	{ "port_rcv_remote_physical_errors", COUNTER_RCV_REMOTE_PHYSICAL_ERRORS, 16, 0 },
	{ "port_rcv_switch_relay_errors", COUNTER_RCV_SWITCH_RELAY_ERRORS, 16, 0 },
	{ "port_xmit_discards", COUNTER_XMIT_DISCARDS, 16, 0 },
	{ "port_xmit_constraint_errors", COUNTER_XMIT_CONSTRAINT_ERRORS, 8, 0 },
	{ "port_rcv_constraint_errors", COUNTER_RCV_CONSTRAINT_ERRORS, 8, 0 },
	{ "local_link_integrity_errors", COUNTER_LOCAL_LINK_INTEGRITY_ERRORS, 4, 0 },
	{ "excessive_buffer_overrun_errors", COUNTER_EXCESSIVE_BUFFER_OVERRUNS, 4, 0 },
	{ "VL15_dropped", COUNTER_VL15_DROPPED, 16, 0 },
	{ "port_xmit_wait", COUNTER_XMIT_WAIT, 32, 0 },
};

static const struct {
	const char *name;
	enum counter counter;
} hw_counters[] = {
	{ "rx_write_requests", COUNTER_RX_WRITE_REQUESTS },
	{ "rx_read_requests", COUNTER_RX_READ_REQUESTS },
	{ "rx_atomic_requests", COUNTER_RX_ATOMIC_REQUESTS },
	{ "out_of_buffer", COUNTER_OUT_OF_BUFFER },
	{ "out_of_sequence", COUNTER_OUT_OF_SEQUENCE },
	{ "duplicate_request", COUNTER_DUPLICATE_REQUEST },
	{ "rnr_nak_retry_err", COUNTER_RNR_NAK_RETRY_ERR },
	{ "packet_seq_err", COUNTER_PACKET_SEQ_ERR },
	{ "local_ack_timeout_err", COUNTER_LOCAL_ACK_TIMEOUT_ERR },
	{ "req_cqe_error", COUNTER_REQ_CQE_ERROR },
	{ "req_cqe_flush_error", COUNTER_REQ_CQE_FLUSH_ERROR },
	{ "req_remote_access_errors", COUNTER_REQ_REMOTE_ACCESS_ERRORS },
	{ "req_remote_invalid_request", COUNTER_REQ_REMOTE_INVALID_REQUEST },
	{ "resp_cqe_error", COUNTER_RESP_CQE_ERROR },
	{ "resp_cqe_flush_error", COUNTER_RESP_CQE_FLUSH_ERROR },
	{ "resp_local_length_error", COUNTER_RESP_LOCAL_LENGTH_ERROR },
	{ "resp_remote_access_errors", COUNTER_RESP_REMOTE_ACCESS_ERRORS },
};

static void put_unicast(struct sysfs_dir dir, const char *name, const struct port *port,
			enum counter all, enum counter multicast)
{
	sysfs_put(dir, name, "%" PRIu64, counter_read(port, all) - counter_read(port, multicast));
}

static void put_counters(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(parent, "counters");

	for (size_t i = 0; i < ARRAY_SIZE(pma_counters); i++) {
		const struct counter_file *file = &pma_counters[i];
		u64 value = counter_read(port, file->counter) >> file->shift;

		sysfs_put(dir, file->name, "%" PRIu64, min(value, UINT64_MAX >> (64 - file->bits)));
	}
	put_unicast(dir, "unicast_xmit_packets", port, COUNTER_XMIT_PACKETS,
		    COUNTER_MULTICAST_XMIT_PACKETS);
	put_unicast(dir, "unicast_rcv_packets", port, COUNTER_RCV_PACKETS,
		    COUNTER_MULTICAST_RCV_PACKETS);
	sysfs_close(dir);

	dir = sysfs_open(parent, "hw_counters");
	for (size_t i = 0; i < ARRAY_SIZE(hw_counters); i++)
		sysfs_put(dir, hw_counters[i].name, "%u",
			  (u32)counter_read(port, hw_counters[i].counter));
	sysfs_close(dir);
}

static void put_gids(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(parent, "gids");
	char name[12];

	for (int i = 0; i < PORT_GUIDS; i++) {
		struct ib_gid gid = port_gid(port, i);
		u64 high = be64_to_cpu(gid.prefix), low = be64_to_cpu(gid.guid);

		snprintf(name, sizeof(name), "%d", i);
		sysfs_put(dir, name, "%04x:%04x:%04x:%04x:%04x:%04x:%04x:%04x", (u16)(high >> 48),
			  (u16)(high >> 32), (u16)(high >> 16), (u16)high, (u16)(low >> 48),
			  (u16)(low >> 32), (u16)(low >> 16), (u16)low);
	}
	sysfs_close(dir);
}

static void put_pkeys(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(parent, "pkeys");
	char name[12];

	for (int i = 0; i < PORT_PKEYS; i++) {
		snprintf(name, sizeof(name), "%d", i);
		sysfs_put(dir, name, "0x%04x", port_pkey(port, i));
	}
	sysfs_close(dir);
}

static void put_attributes(struct sysfs_dir dir, const struct port *port)
{
	static const char *const states[] = { "DOWN", "INIT", "ARMED", "ACTIVE" };
	unsigned int rate = port->width * link_lane_rate(port->speed);

	sysfs_put(dir, "lid", "0x%x", port->lid);
	sysfs_put(dir, "lid_mask_count", "%u", port->lmc);
	sysfs_put(dir, "sm_lid", "0x%x", port->sm_lid);
	sysfs_put(dir, "sm_sl", "%u", port->sm_sl);
	sysfs_put(dir, "cap_mask", "0x%08x", port->cap_mask);
	sysfs_put(dir, "link_layer", "InfiniBand");
	sysfs_put(dir, "rate", "%u%s Gb/sec (%uX %s)", rate / 10, rate % 10 ? ".5" : "",
		  port->width, link_speed_name(port->speed));
	sysfs_put(dir, "phys_state", "%u: %s", port->phys_state,
		  port_phys_state_name(port->phys_state));
	sysfs_put(dir, "state", "%u: %s", port->state, states[port->state - PORT_DOWN]);
}

static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	struct sysfs_dir dir = sysfs_open(root, "sys/class/infiniband/mlx5_%u/ports/%u",
					  adapter_index(port_node(port)), port->num);

	if (changes & SYSFS_COUNTERS)
		put_counters(dir, port);
	if (changes & PORT_CHANGED_GIDS)
		put_gids(dir, port);
	if (changes & PORT_CHANGED_PKEYS)
		put_pkeys(dir, port);
	if (changes & ~SYSFS_COUNTERS)
		put_attributes(dir, port);
	sysfs_close(dir);
}

static const struct sysfs_part port_part = { .update_port = update_port };
SYSFS_PART(port_part);
