#include "cli/environment.h"

#include "base/log.h"
#include "cli/library.h"
#include "proto/paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool list_has(const char *list, const char *item)
{
	size_t length = strlen(item);

	for (const char *at = list; (at = strstr(at, item)); at++)
		if ((at == list || strchr(": ", at[-1])) &&
		    (!at[length] || strchr(": ", at[length])))
			return true;
	return false;
}

/* Adds an item to a colon-separated list, unless an outer `run` has. */
static int add_to_list(const char *name, const char *unset, const char *item, bool in_front)
{
	const char *old = getenv(name) ?: unset;
	char *list;
	int err;

	if (list_has(old, item))
		return 0;
	if (asprintf(&list, "%s%s%s", in_front ? item : old, *old ? ":" : "",
		     in_front ? old : item) < 0)
		return -ENOMEM;
	err = setenv(name, list, 1) ? -errno : 0;
	free(list);
	return err;
}

/* A relative runtime folder would change its meaning with the program's first chdir(). */
static int pin_runtime_folder(void)
{
	const char *chosen = getenv(ENV_RUNTIME_DIR);
	char absolute[PATH_MAX];

	if (!chosen || !*chosen || *chosen == '/')
		return 0;
	return !realpath(chosen, absolute) || setenv(ENV_RUNTIME_DIR, absolute, 1) ? -errno : 0;
}

int environment_enter(const char *fabric, const char *host)
{
	char library[PATH_MAX], bin[PATH_MAX];
	int err;

	if (find_library(library) || find_bin_folder(bin))
		return -ENOENT;
	/* Ours goes last: a sanitizer's runtime insists on coming first. */
	err = add_to_list("LD_PRELOAD", "", library, false) ?:
		      add_to_list("PATH", "/usr/bin:/bin", bin, true);
	/* Debian keeps the diagnostics and OpenSM here, which users' paths leave out. */
	err = err ?: add_to_list("PATH", "", "/usr/sbin", false) ?: pin_runtime_folder();
	if (!err && (setenv(ENV_FABRIC, fabric, 1) || setenv(ENV_HOST, host, 1)))
		err = -errno;
	if (err)
		log_error("cannot set the environment: %s", strerror(-err));
	return err;
}
