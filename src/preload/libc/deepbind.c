/*
 * RTLD_DEEPBIND binds a library and its dependencies straight to libc, past the preload. For
 * rdma-core's own libraries the flag is dropped. A plugin may have asked for it with good reason,
 * so there the user is told, at exit, why it found no adapter.
 */
#include "base/log.h"
#include "preload/preload.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PLUGINS 16

/* Those that were bound deeply while libibverbs was not yet loaded. */
static char *plugins[MAX_PLUGINS];
static unsigned int num_plugins;

static bool is_rdma_core(const char *file)
{
	static const char *const names[] = { "libibverbs.so", "librdmacm.so", "libmlx5.so",
					     "libibumad.so", "libibmad.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strncmp(basename(file), names[i], strlen(names[i])))
			return true;
	}
	return false;
}

/* Whether a library is loaded, and is or depends on libibverbs. */
static bool has_verbs(const char *file)
{
	void *library = REAL(dlopen)(file, RTLD_LAZY | RTLD_NOLOAD);
	bool found = library && dlsym(library, "ibv_get_device_list");

	if (library)
		dlclose(library);
	return found;
}

static __cold int adjust_flags(const char *file, int flags)
{
	unsigned int slot;

	if (!file || !place())
		return flags;
	if (is_rdma_core(file))
		return flags & ~RTLD_DEEPBIND;
	if (has_verbs("libibverbs.so.1"))
		return flags;
	slot = __atomic_fetch_add(&num_plugins, 1, __ATOMIC_RELAXED) % MAX_PLUGINS;
	free(exchange(&plugins[slot], strdup(file)));
	return flags;
}

/* libc finds the caller's run path by the return address. */
EXPORT ENDS_IN_JUMP void *dlopen(const char *file, int flags)
{
	if (flags & RTLD_DEEPBIND)
		flags = adjust_flags(file, flags);
	JUMP REAL(dlopen)(file, flags);
}

__attribute__((destructor)) static void explain_deep_binding(void)
{
	for (unsigned int i = 0; i < MAX_PLUGINS; i++) {
		const char *plugin = load_acquire(&plugins[i]);

		if (plugin && has_verbs(plugin)) {
			log_error(
				"%s was loaded with RTLD_DEEPBIND, which hides the adapter from it; drop the flag, or set LD_PRELOAD=libibverbs.so.1",
				plugin);
			return;
		}
	}
}
