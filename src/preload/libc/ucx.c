/* What UCX needs beyond an adapter. */
#include "engine/idle.h"
#include "engine/watcher.h"
#include "preload/preload.h"

#include <link.h>

EXPORT unsigned int ucp_worker_progress(void *worker);

struct nth_object {
	int n;
	const char *name;
};

static int name_nth(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct nth_object *object = arg;

	object->name = info->dlpi_name;
	return !object->n--;
}

/*
 * libucp may have been loaded privately, and under any name, where RTLD_NEXT does not look. The
 * handle that finds it stays open, so the function cannot be unloaded under us.
 */
static void *find_real(const char *name, const void *ours)
{
	void *found = dlsym(RTLD_NEXT, name);

	for (int n = 1; !found; n++) {
		struct nth_object object = { n, NULL };
		void *handle;

		if (!dl_iterate_phdr(name_nth, &object))
			break;
		handle = dlopen(object.name, RTLD_LAZY | RTLD_NOLOAD);
		found = handle ? dlsym(handle, name) : NULL;
		if (found == ours)
			found = NULL;
		if (handle && !found)
			dlclose(handle);
	}
	return found;
}

/*
 * UCX writes work requests and rings doorbells itself, but calls this in every loop that waits.
 * Looking at the doorbells here takes its latency from tens of microseconds to under one.
 */
unsigned int ucp_worker_progress(void *worker)
{
	static unsigned int (*real)(void *worker);
	unsigned int events;

	if (unlikely(!real))
		real = find_real("ucp_worker_progress", ucp_worker_progress);
	if (unlikely(!real))
		return 0;

	watcher_progress();
	events = real(worker);
	idle_note_poll(events);
	idle_before_poll();
	return events;
}
