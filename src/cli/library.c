#include "cli/library.h"

#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int find_bin_folder(char path[PATH_MAX])
{
	if (!realpath("/proc/self/exe", path)) {
		log_error("cannot read /proc/self/exe: %m; ibweave needs /proc");
		return -ENOENT;
	}
	*strrchr(path, '/') = '\0';
	return 0;
}

int find_library(char path[PATH_MAX])
{
	char bin[PATH_MAX], guess[PATH_MAX + sizeof(IBWEAVE_LIBRARY) + 1];

	if (find_bin_folder(bin))
		return -ENOENT;
	snprintf(guess, sizeof(guess), "%s/" IBWEAVE_LIBRARY, bin);
	if (!realpath(guess, path)) {
		log_error("cannot find %s: %m", guess);
		return -ENOENT;
	}
	return 0;
}
