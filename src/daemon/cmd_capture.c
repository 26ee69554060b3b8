/* Starts a capture, which lasts until the reply's descriptor is closed. */
#include "base/heap.h"
#include "daemon/command.h"
#include "daemon/watch.h"
#include "debug/capture/capture.h"
#include "net/names.h"
#include "shm/retire.h"

#include <sys/socket.h>
#include <unistd.h>

_Static_assert(FABRIC_MAX_HOSTS <= CAPTURE_HOSTS, "a filter has a bit for each host");

static struct watch *readers[CAPTURES_MAX];

static void publish(size_t index, arena_ref ref)
{
	u32 watched = fabric()->watched & ~WATCHED_CAPTURE;

	store_release(&captures()->list[index], ref);
	for (size_t i = 0; i < CAPTURES_MAX; i++)
		watched |= captures()->list[i] ? WATCHED_CAPTURE : 0;
	store_relaxed(&fabric()->watched, watched);
}

static void on_reader_gone(void *arg)
{
	struct watch **reader = arg;
	size_t index = reader - readers;
	struct capture *capture = arena_at(captures()->list[index], sizeof(*capture));

	watch_stop(*reader);
	*reader = NULL;
	publish(index, 0);
	capture_ring_close(&capture->ring);
	retire(arena_ref_of(capture), sizeof(*capture));
}

static const char *find_unknown_host(const json_t *request)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(request, "hosts"), i, item) {
		const char *name = json_string_value(item) ?: "";

		if (host_find(name) < 0)
			return name;
	}
	return NULL;
}

static void set_filter(struct capture *capture, const json_t *request)
{
	const json_t *hosts = json_object_get(request, "hosts"), *item;
	size_t i;

	capture->kinds = json_integer_value(json_object_get(request, "kinds"));
	capture->all_hosts = !json_array_size(hosts);
	json_array_foreach(hosts, i, item) {
		int host = host_find(json_string_value(item));

		capture->hosts[host / 8] |= BIT(host % 8);
	}
}

/* {"kinds": BITS, "hosts": [NAME...]} gives {"capture": its place in the arena}. */
static json_t *start_capture(struct command_call *call)
{
	const char *unknown = find_unknown_host(call->request);
	size_t index = 0;
	arena_ref ref;
	int ends[2];

	if (unknown)
		return command_no_such_host(unknown);
	while (index < CAPTURES_MAX && readers[index])
		index++;
	if (index == CAPTURES_MAX)
		return command_error("at most %d captures can run on a fabric", CAPTURES_MAX);
	ref = heap_alloc(sizeof(struct capture));
	if (ref && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		call->reply_fd = ends[1];
		readers[index] = watch_start(ends[0], on_reader_gone, &readers[index]);
	}
	if (!readers[index]) {
		heap_free(ref, sizeof(struct capture));
		return command_error("the fabric has no memory or descriptors left for a capture");
	}

	set_filter(arena_at(ref, sizeof(struct capture)), call->request);
	publish(index, ref);
	return json_pack("{s:I}", "capture", (json_int_t)ref);
}
DAEMON_COMMAND("capture", start_capture);
