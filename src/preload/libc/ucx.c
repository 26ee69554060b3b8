/* What UCX needs beyond an adapter. */
#include "engine/idle.h"
#include "engine/watcher.h"
#include "preload/preload.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From <ucp/api/ucp.h>, where ucs_status_t is a packed enum. */
#define UCS_ERR_UNSUPPORTED (-22)
#define UCS_CONFIG_PRINT_CONFIG BIT(0)
#define UCS_CONFIG_PRINT_DOC BIT(2)

EXPORT unsigned int ucp_worker_progress(void *worker);
EXPORT int8_t ucp_config_read(const char *prefix, const char *file, void **config);
int8_t ucp_config_modify(void *config, const char *name, const char *value);
void ucp_config_print(const void *config, FILE *stream, const char *title, int flags);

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

#define UCP(function, ours) ((__typeof__(function) *)find_real(#function, ours))

/*
 * UCX writes work requests and rings doorbells itself, but calls this in every loop that waits.
 * Looking at the doorbells here takes its latency from tens of microseconds to under one.
 */
unsigned int ucp_worker_progress(void *worker)
{
	static unsigned int (*real)(void *worker);
	unsigned int events;

	if (unlikely(!real))
		real = UCP(ucp_worker_progress, ucp_worker_progress);
	if (unlikely(!real))
		return 0;

	watcher_progress();
	events = real(worker);
	idle_note_poll(events);
	idle_before_poll();
	return events;
}

/* Whether this UCX has the endpoint-based fence, can use it, and has been told of no other. */
static bool may_choose_fence(const void *config)
{
	__auto_type print = UCP(ucp_config_print, NULL);
	char *text = NULL;
	size_t size;
	FILE *stream = print ? open_memstream(&text, &size) : NULL;
	bool may;

	if (!stream)
		return false;
	print(config, stream, "", UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_DOC);
	fclose(stream);
	may = text && strstr(text, "ep_based") && strstr(text, "UCX_FENCE_MODE=auto\n") &&
	      strstr(text, "UCX_PROTO_ENABLE=y\n");
	free(text);
	return may;
}

/*
 * The default fence of UCX 1.22 reads through a key that it can make only with DevX. On an adapter
 * without, it posts the read all the same, and hangs when that fails. An environment variable would
 * choose another fence too, but older versions complain of it.
 */
int8_t ucp_config_read(const char *prefix, const char *file, void **config)
{
	__auto_type real = UCP(ucp_config_read, ucp_config_read);
	int8_t status = real ? real(prefix, file, config) : UCS_ERR_UNSUPPORTED;

	if (!status && place() && may_choose_fence(*config))
		status = UCP(ucp_config_modify, NULL)(*config, "FENCE_MODE", "ep_based");
	return status;
}
