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

struct identity {
	dev_t device;
	ino_t inode;
	const char *path;
};

static bool identify(const char *path, struct identity *identity)
{
	struct stat status;

	if (stat(path, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return false;
	*identity = (struct identity){ status.st_dev, status.st_ino, path };
	return true;
}

static int compare_identities(const void *left, const void *right)
{
	const struct identity *a = left, *b = right;

	return COMPARE(a->device, b->device) ?: COMPARE(a->inode, b->inode);
}

bool path_is_same_file(const char *a, const char *b)
{
	struct identity first, second;

	return identify(a, &first) && identify(b, &second) && !compare_identities(&first, &second);
}

const char *path_find_repeated(const char *const *paths, size_t count)
{
	struct identity *files = need(calloc(count + 1, sizeof(*files)));
	const char *repeated = NULL;
	size_t nr_files = 0;

	for (size_t i = 0; i < count; i++)
		nr_files += identify(paths[i], &files[nr_files]);
	qsort(files, nr_files, sizeof(*files), compare_identities);
	for (size_t i = 1; i < nr_files; i++)
		if (!compare_identities(&files[i - 1], &files[i]))
			repeated = files[i].path;
	free(files);
	return repeated;
}
