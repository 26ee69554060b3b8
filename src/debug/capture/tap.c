#include "debug/capture/tap.h"

#include "carrier/packets.h"
#include "debug/capture/capture.h"

static enum capture_kind kind_of(enum ib_service service)
{
	switch (service) {
	case IB_SERVICE_UC:
		return CAPTURE_UC;
	case IB_SERVICE_UD:
		return CAPTURE_UD;
	case IB_SERVICE_XRC:
		return CAPTURE_XRC;
	case IB_SERVICE_DC:
		return CAPTURE_DC;
	default:
		return CAPTURE_RC;
	}
}

/* It only reads, so a revocation need not stop it. It fails where the request itself will. */
static bool build(struct thread_slot *thread, const struct run *run, u32 index,
		  struct wire_packet *packet)
{
	int err;

	do {
		memory_begin(thread);
		err = run_to_packet(thread, run, index, packet).err;
	} while (err == -EAGAIN);
	return !err;
}

void tap_run(struct thread_slot *thread, const struct run *run, u32 packets, u32 from, u32 to)
{
	u32 revocations = thread->revocations;
	struct audience audience;
	struct wire_packet packet;

	if (!capture_find_audience(&audience, kind_of(run->hdr.service), from, to))
		return;
	for (u32 i = 0; i < packets && build(thread, run, i, &packet); i++)
		capture_post(&audience, &packet, true);
	thread->revocations = revocations;
}
