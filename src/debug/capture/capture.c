#include "debug/capture/capture.h"

static bool wants_host(const struct capture *capture, u32 host)
{
	return capture->all_hosts || host == CAPTURE_ANY_HOST ||
	       (host < CAPTURE_HOSTS && capture->hosts[host / 8] & BIT(host % 8));
}

bool capture_find_audience(struct audience *audience, enum capture_kind kind, u32 from, u32 to)
{
	audience->count = 0;
	for (int i = 0; i < CAPTURES_MAX; i++) {
		/* Acquire: pairs with the daemon's release, which publishes the filter. */
		arena_ref ref = load_acquire(&captures()->list[i]);
		struct capture *capture = ref ? arena_at(ref, sizeof(*capture)) : NULL;

		if (capture && capture->kinds & BIT(kind) &&
		    (wants_host(capture, from) || wants_host(capture, to)))
			audience->captures[audience->count++] = capture;
	}
	return audience->count;
}

void capture_post(const struct audience *audience, struct wire_packet *packet, bool may_wait)
{
	for (u32 i = 0; i < audience->count; i++)
		capture_ring_post(&audience->captures[i]->ring, packet, may_wait);
}
