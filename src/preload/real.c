/*
 * Looks up every REAL() function as the library is loaded. Later, dlsym() could wait for ever for
 * the loader's lock in a child, overflow a small stack, or clear the program's dlerror().
 */
#include "preload/preload.h"

/* The linker provides these. */
extern struct real_function __start_real_functions[] __attribute__((visibility("hidden")));
extern struct real_function __stop_real_functions[] __attribute__((visibility("hidden")));

void *real_look_up(struct real_function *real)
{
	void *found = real->version ? dlvsym(RTLD_NEXT, real->name, real->version) :
				      dlsym(RTLD_NEXT, real->name);

	store_relaxed(&real->address, found);
	return found;
}

__attribute__((constructor)) static void look_up_all(void)
{
	for (struct real_function *real = __start_real_functions; real < __stop_real_functions;
	     real++)
		if (!real_look_up(real))
			dlerror();
}
