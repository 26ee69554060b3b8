#include "kallsyms.h"
#include "cli.h"
#include "lines.h"
#include "output.h"

#include <inttypes.h>
#include <string.h>

/* The list gives no sizes. Further than this from a symbol, an address is in something else. */
#define MAX_FUNCTION_SIZE (128u << 10)

static void add_line(struct kallsyms *kallsyms, const char *line)
{
	char type[3], name[LINE_SIZE], module[16] = "";
	struct kernel_symbol symbol = { 0 };
	char *rest;

	/* Anything else, such as a prompt or a title, is passed over. */
	symbol.address = strtoull(line, &rest, 16);
	if (!symbol.address || sscanf(rest, "%2s %1023s %15s", type, name, module) < 2 || type[1])
		return;
	/* BPF programs come and go, so for them only the recording is to be believed. */
	if (strchr("tTwW", type[0]) && strcmp(module, "[bpf]") != 0)
		symbol.name = need(strdup(name));
	append(kallsyms->list, kallsyms->count, symbol);
}

static int by_address(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: strcmp(a->name ?: "", b->name ?: "");
}

/* The kernel moves at each boot, and the list of another would give wrong names. */
static bool is_same_boot(const struct kallsyms *kallsyms, uint64_t kernel_text)
{
	for (size_t i = 0; i < kallsyms->count; i++) {
		const char *name = kallsyms->list[i].name ?: "";

		if (kallsyms->list[i].address == kernel_text &&
		    (!strcmp(name, "_text") || !strcmp(name, "_stext")))
			return true;
	}
	return false;
}

int kallsyms_check_boot(const struct kallsyms *kallsyms, uint64_t kernel_text)
{
	if (!kallsyms->count || !kernel_text || is_same_boot(kallsyms, kernel_text))
		return EXIT_SUCCESS;
	return fail("%s: it is from another boot: the recording has _text at %#" PRIx64,
		    kallsyms->path, kernel_text);
}

int kallsyms_read(struct kallsyms *kallsyms, const char *path)
{
	FILE *in = fopen(path, "re");
	char line[LINE_SIZE];
	int status;

	kallsyms->path = path;
	if (!in)
		return fail("%s: %m", path);
	while (read_line(in, line))
		add_line(kallsyms, line);
	status = ferror(in) ? fail("%s: %m", path) : EXIT_SUCCESS;
	fclose(in);
	if (status)
		return status;
	if (!kallsyms->count)
		return fail(
			"%s: no line has the form 'ADDRESS TYPE NAME' with an address other than "
			"0; copy /proc/kallsyms as root",
			path);
	qsort(kallsyms->list, kallsyms->count, sizeof(*kallsyms->list), by_address);
	return EXIT_SUCCESS;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	for (size_t i = 0; i < kallsyms->count; i++)
		free(kallsyms->list[i].name);
	free(kallsyms->list);
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address)
{
	size_t low = 0, high = kallsyms->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (kallsyms->list[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address - kallsyms->list[low - 1].address >= MAX_FUNCTION_SIZE)
		return NULL;
	return kallsyms->list[low - 1].name ? &kallsyms->list[low - 1] : NULL;
}
