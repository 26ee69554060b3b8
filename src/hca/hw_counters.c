#include "hca/hw_counters.h"

#include "net/counters.h"
#include "objects/pending_counters.h"

static const struct hw_counter {
	enum counter counter;
	const char *never; /* or else the name of something that never happens here */
} hw_counters[] = {
	{ .counter = COUNTER_RX_WRITE_REQUESTS },
	{ .counter = COUNTER_RX_READ_REQUESTS },
	{ .counter = COUNTER_RX_ATOMIC_REQUESTS },
	{ .counter = COUNTER_RX_DCT_CONNECT },
	{ .counter = COUNTER_OUT_OF_BUFFER },
	{ .counter = COUNTER_OUT_OF_SEQUENCE },
	{ .counter = COUNTER_DUPLICATE_REQUEST },
	{ .counter = COUNTER_RNR_NAK_RETRY_ERR },
	{ .counter = COUNTER_PACKET_SEQ_ERR },
	/* A responder answers each read before it acknowledges anything later. */
	{ .never = "implied_nak_seq_err" },
	{ .counter = COUNTER_LOCAL_ACK_TIMEOUT_ERR },
	{ .counter = COUNTER_RESP_LOCAL_LENGTH_ERROR },
	{ .counter = COUNTER_RESP_CQE_ERROR },
	{ .counter = COUNTER_REQ_CQE_ERROR },
	{ .counter = COUNTER_REQ_REMOTE_INVALID_REQUEST },
	{ .counter = COUNTER_REQ_REMOTE_ACCESS_ERRORS },
	{ .counter = COUNTER_RESP_REMOTE_ACCESS_ERRORS },
	{ .counter = COUNTER_RESP_CQE_FLUSH_ERROR },
	{ .counter = COUNTER_REQ_CQE_FLUSH_ERROR },
	{ .counter = COUNTER_REQ_TRANSPORT_RETRIES_EXCEEDED },
	{ .counter = COUNTER_REQ_RNR_RETRIES_EXCEEDED },
	/* Nothing is ever congested or corrupted. mlx5 lists these on either link layer. */
	{ .never = "roce_adp_retrans" },
	{ .never = "roce_adp_retrans_to" },
	{ .never = "roce_slow_restart" },
	{ .never = "roce_slow_restart_cnps" },
	{ .never = "roce_slow_restart_trans" },
	{ .never = "rp_cnp_ignored" },
	{ .never = "rp_cnp_handled" },
	{ .never = "np_ecn_marked_roce_packets" },
	{ .never = "np_cnp_sent" },
	{ .never = "rx_icrc_encapsulated" },
};

const unsigned int num_hw_counters = ARRAY_SIZE(hw_counters);

const char *hw_counter_name(unsigned int index)
{
	return hw_counters[index].never ?: counter_types[hw_counters[index].counter].name;
}

/* They are 32 bits wide, and wrap. */
u64 hw_counter_read(const struct port *port, unsigned int index)
{
	return hw_counters[index].never ? 0 : (u32)counter_read(port, hw_counters[index].counter);
}

void hw_counters_reset(const struct port *port)
{
	pending_counters_fold_all();
	for (size_t i = 0; i < ARRAY_SIZE(hw_counters); i++)
		if (!hw_counters[i].never)
			counter_set(port, hw_counters[i].counter, 0);
}
