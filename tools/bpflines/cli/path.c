#include "path.h"
#include "output.h"

#include <string.h>
#include <sys/stat.h>

const char *path_leaf(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* A ".." with nothing before it is dropped, so the result never leads out of a folder. */
char *path_normal(const char *path)
{
	char *normal = need(calloc(strlen(path) + 2, 1));
	char *start = normal + (path[0] == '/'), *end = start;

	normal[0] = '/';
	for (size_t length; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		if (length == 2 && !strncmp(path, "..", length)) {
			end = memrchr(start, '/', end - start) ?: start;
		} else if (length != 1 || path[0] != '.') {
			if (end > start)
				*end++ = '/';
			end = mempcpy(end, path, length);
		}
	}
	*end = '\0';
	return normal;
}

bool path_is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino && (S_ISREG(first.st_mode) || S_ISDIR(first.st_mode));
}
