#include "ipc/sim_host.h"

#include "base/log.h"
#include "base/sys.h"
#include "ipc/paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static bool search(const char *entries, size_t size, const char *name, struct sim_host *found)
{
	char key[sizeof(found->stand_in) + 1], value[sizeof(*found) + 1];
	size_t length = snprintf(key, sizeof(key), "\n%s", name) + 1;
	const char *at = length <= sizeof(key) ? memmem(entries, size, key, length) : NULL;

	if (!at)
		return false;
	at += length;
	snprintf(value, sizeof(value), "%.*s", (int)min(entries + size - at, (long)sizeof(*found)),
		 at);
	value[strcspn(value, "\n")] = '\0';
	found->stand_in[0] = '\0';
	return sscanf(value, "%64s %15s %255[^\n]", found->host, found->adapter, found->stand_in) >=
	       2;
}

int sim_host_resolve(const char *folder, struct sim_host *found)
{
	const char *name = getenv(ENV_SIM_HOST);
	char path[FABRIC_PATH_BYTES + sizeof(SIM_HOSTS_FILE) + 1];
	struct stat status;
	char *entries;
	bool known;
	int fd;

	if (!name || !*name)
		return 0;
	snprintf(path, sizeof(path), "%s/" SIM_HOSTS_FILE, folder);
	fd = sys_open(path, O_RDONLY);
	if (fd < 0)
		return 0;
	entries = sys_fstat(fd, &status) ?
			  NULL :
			  sys_mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	sys_close(fd);
	if (!entries)
		return 0;
	known = search(entries, status.st_size, name, found);
	sys_call(munmap, entries, status.st_size);

	if (!known) {
		log_error(ENV_SIM_HOST
			  ": '%s' is not the ID or description of a node that an adapter reaches",
			  name);
		return -ENOENT;
	}
	if (*found->stand_in)
		log_error(ENV_SIM_HOST ": \"%s\" is no adapter, so attaching at the nearest, %s %s",
			  name, found->host, found->adapter);
	return 1;
}
