/*
 * On its way out, rping closes its event channel under a thread that may be about to read it. That
 * thread then calls exit(-1), whatever main() was going to return. Preloaded, this parks a thread
 * whose read fails after the close has begun, so that rping's status is always main()'s.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* The one that rping's event thread reads. librdmacm makes and closes others for itself. */
static struct rdma_event_channel *_Atomic watched;
static atomic_bool closing;

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	if (channel == watched)
		closing = 1;
	NEXT(rdma_destroy_event_channel)(channel);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	int result;

	if (gettid() != getpid())
		watched = channel;
	result = closing ? -1 : NEXT(rdma_get_cm_event)(channel, event);
	while (result && closing)
		pause();
	return result;
}
