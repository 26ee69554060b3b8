/*
 * UCX writes work requests and rings doorbells itself, but calls ucp_worker_progress() in every
 * loop that waits. Looking at the doorbells there takes its latency from tens of microseconds to
 * under one.
 */
#include "preload/preload.h"
#include "preload/watcher.h"

#include <link.h>

typedef unsigned int progress_fn(void *worker);

EXPORT progress_fn ucp_worker_progress;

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
static progress_fn *find_real(void)
{
	progress_fn *found = (progress_fn *)dlsym(RTLD_NEXT, "ucp_worker_progress");

	for (int n = 1; !found; n++) {
		struct nth_object object = { n, NULL };
		void *handle;

		if (!dl_iterate_phdr(name_nth, &object))
			break;
		handle = dlopen(object.name, RTLD_LAZY | RTLD_NOLOAD);
		found = handle ? (progress_fn *)dlsym(handle, "ucp_worker_progress") : NULL;
		if (found == ucp_worker_progress)
			found = NULL;
		if (handle && !found)
			dlclose(handle);
	}
	return found;
}

unsigned int ucp_worker_progress(void *worker)
{
	static progress_fn *real;
	unsigned int events;

	if (unlikely(!real))
		real = find_real();
	if (unlikely(!real))
		return 0;

	watcher_progress();
	events = real(worker);
	if (events)
		watcher_poll_hit();
	else
		watcher_poll_missed();
	return events;
}
