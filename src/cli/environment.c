#include "cli/environment.h"

#include "base/log.h"
#include "cli/library.h"
#include "ipc/paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define PRELOAD_SPECIALS " :$"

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

/* LD_PRELOAD has no way to quote, so an awkward path is reached by a link in the runtime folder. */
static int make_preloadable(char library[PATH_MAX], const char *fabric)
{
	char link[FABRIC_PATH_BYTES];
	int err;

	if (!strpbrk(library, PRELOAD_SPECIALS))
		return 0;
	err = fabric_path(link, fabric, "/" LIBRARY_LINK);
	if (!err && strpbrk(link, PRELOAD_SPECIALS)) {
		log_error("LD_PRELOAD cannot hold a space, a colon or '$'; set " ENV_RUNTIME_DIR
			  " to a path without");
		err = -EINVAL;
	}
	if (!err && symlink(library, link) && errno != EEXIST)
		err = -errno;
	if (!err)
		stpcpy(library, link);
	return err;
}

static int set(const char *name, const char *value, bool replace)
{
	return setenv(name, value, replace) ? -errno : 0;
}

static int add_paths(const char *fabric, const char *bin)
{
	char library[PATH_MAX];
	int err = find_library(library) ?: make_preloadable(library, fabric);

	/* Ours goes last: a sanitizer's runtime insists on coming first. */
	err = err ?: add_to_list("LD_PRELOAD", "", library, false);
	err = err ?: add_to_list("PATH", "/usr/bin:/bin", bin, true);
	/* Debian keeps the diagnostics and OpenSM here, which users' paths leave out. */
	return err ?: add_to_list("PATH", "", "/usr/sbin", false);
}

static int name_place(const char *fabric, const char *host)
{
	/* Containers export the machine's name, and scripts believe it. */
	int err = getenv("HOSTNAME") ? set("HOSTNAME", host, true) : 0;

	return err ?: set(ENV_FABRIC, fabric, true) ?: set(ENV_HOST, host, true);
}

/* The fabric ignores the limit that the machine gives, and honours one that a program lowers. */
static int note_memlock(void)
{
	struct rlimit limit = {};
	char text[24];

	getrlimit(RLIMIT_MEMLOCK, &limit);
	snprintf(text, sizeof(text), "%lu", limit.rlim_cur);
	return set(ENV_MACHINE_MEMLOCK, text, false);
}

/* Each gives way to the user's own setting. */
static int advise_tools(void)
{
	int err = add_to_list("ASAN_OPTIONS", "", ASAN_LINK_ORDER "=0", true);

	/* Go's own resolver does not know the hosts. */
	return err ?: set("GODEBUG", "netdns=cgo", false);
}

/* A kind of launcher and its program go together, so a user's choice of either stands. */
static int advise_hydra(const char *kind, const char *program, const char *rsh)
{
	if (getenv(kind) || getenv(program))
		return 0;
	return set(kind, "rsh", true) ?: set(program, rsh, true);
}

/* How Open MPI 4 and 5, Intel MPI and MPICH start ranks on other hosts. */
static int advise_launchers(const char *bin)
{
	char rsh[PATH_MAX + sizeof("/" RSH_PROGRAM)];
	int err = set("OMPI_MCA_plm_rsh_agent", "ibweave rsh", false);

	snprintf(rsh, sizeof(rsh), "%s/" RSH_PROGRAM, bin);
	err = err ?: set("PRTE_MCA_plm_ssh_agent", "ibweave rsh", false);
	err = err ?: advise_hydra("I_MPI_HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP_EXEC", rsh);
	/* MPICH still reads the older names. */
	if (err || getenv("HYDRA_BOOTSTRAP") || getenv("HYDRA_BOOTSTRAP_EXEC"))
		return err;
	return advise_hydra("HYDRA_LAUNCHER", "HYDRA_LAUNCHER_EXEC", rsh);
}

int environment_enter(const char *fabric, const char *host, bool simulates_hosts)
{
	char bin[PATH_MAX];
	int err = find_bin_folder(bin) ?: add_paths(fabric, bin) ?: name_place(fabric, host);

	err = err ?: note_memlock() ?: advise_tools();
	if (!err && simulates_hosts)
		err = advise_launchers(bin);
	if (err)
		log_error("cannot set the environment: %s", strerror(-err));
	return err;
}
