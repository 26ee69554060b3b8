/* usage: loader plain|deep LIBRARY... Loads each with dlopen(); the last must be transfer.c. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <string.h>

int main(int argc, char **argv)
{
	int flags = RTLD_NOW | (argc > 1 && !strcmp(argv[1], "deep") ? RTLD_DEEPBIND : 0);
	void (*transfer_once)(void);
	void *library = NULL;

	for (int i = 2; i < argc; i++) {
		library = dlopen(argv[i], flags);
		if (!library)
			errx(2, "%s", dlerror());
	}
	transfer_once = (void (*)(void))dlsym(library, "transfer_once");
	if (!transfer_once)
		errx(2, "%s", dlerror());
	transfer_once();
	return 0;
}
