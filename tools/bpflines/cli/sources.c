#include "sources.h"
#include "lines.h"
#include "output.h"
#include "path.h"

#include <search.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_SOURCE_SIZE (64 << 20)

struct source_file {
	char *name;
	char *path; /* NULL if it was not found */
	char *text;
	const char **lines;
	size_t nr_lines;
	bool doubted;
};

int sources_init(struct sources *sources, const struct values *folders)
{
	struct stat status;

	*sources = (struct sources){ .folders = folders };
	for (size_t i = 0; i < folders->count; i++) {
		if (stat(folders->list[i], &status))
			return fail("%s: %m", folders->list[i]);
		if (!S_ISDIR(status.st_mode))
			return fail("%s: --source takes a folder", folders->list[i]);
	}
	return EXIT_SUCCESS;
}

static void free_file(void *node)
{
	struct source_file *file = node;

	free(file->name);
	free(file->path);
	free(file->text);
	free(file->lines);
	free(file);
}

void sources_free(struct sources *sources)
{
	tdestroy(sources->files, free_file);
}

/* Lines end as they do for the compiler: with LF, CR or both. */
static void split_lines(struct source_file *file)
{
	char *next = file->text;

	if (!strncmp(next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		next += strlen(BYTE_ORDER_MARK);
	while (*next) {
		char *end = next + strcspn(next, "\r\n");

		append(file->lines, file->nr_lines, next);
		next = end + (*end != '\0') + !strncmp(end, "\r\n", 2);
		*end = '\0';
	}
}

static bool read_file(struct source_file *file, const char *path)
{
	struct stat status;
	FILE *in;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	if (status.st_size > MAX_SOURCE_SIZE) {
		note("%s: over the limit of %d MiB", path, MAX_SOURCE_SIZE >> 20);
		return false;
	}
	in = fopen(path, "re");
	if (!in) {
		note("%s: %m", path);
		return false;
	}
	file->text = need(malloc(status.st_size + 1));
	file->text[fread(file->text, 1, status.st_size, in)] = '\0';
	fclose(in);
	split_lines(file);
	return true;
}

/* The name is the one on the machine that built it, so its folders are dropped one by one. */
static void search_folders(struct source_file *file, const struct values *folders)
{
	char *normal = path_normal(file->name);

	for (const char *rest = normal; rest && !file->path; rest = strchr(rest, '/')) {
		rest += *rest == '/';
		for (size_t i = 0; i < folders->count && !file->path; i++) {
			char *path = text_format("%s/%s", folders->list[i], rest);

			if (read_file(file, path))
				file->path = path;
			else
				free(path);
		}
	}
	free(normal);
}

static int by_name(const void *left, const void *right)
{
	const struct source_file *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static struct source_file *find_file(struct sources *sources, const char *name)
{
	const struct source_file key = { .name = (char *)name };
	struct source_file **found = tfind(&key, &sources->files, by_name), *file;

	if (found)
		return *found;
	file = need(calloc(1, sizeof(*file)));
	file->name = need(strdup(name));
	need(tsearch(file, &sources->files, by_name));
	search_folders(file, sources->folders);
	if (!file->path && !sources->nr_missing++)
		sources->first_missing = file->name;
	return file;
}

const char *sources_text(struct sources *sources, const struct bpflines_line *line)
{
	struct source_file *file;
	const char *text;

	if (line->text[0] || !line->number)
		return line->text;
	file = find_file(sources, line->file);
	text = line->number <= file->nr_lines ? file->lines[line->number - 1] : "";
	if (file->path && !file->doubted && (!text[0] || strlen(text) < line->column)) {
		note("%s is not the version that was compiled: it has no code at line %u, column %u",
		     file->path, line->number, line->column);
		file->doubted = true;
	}
	return text;
}

void sources_explain(const struct sources *sources)
{
	if (sources->nr_missing)
		note("the program has line numbers but no text for lines of %s%s; %s",
		     sources->first_missing, sources->nr_missing > 1 ? " and other files" : "",
		     sources->folders->count ? "no such file is under the folders of --source" :
					       "give the folder of its source to --source");
}
