/* One table of options, from which each subcommand takes some. */
#include "cli.h"
#include "output.h"

#include <getopt.h>
#include <stdarg.h>
#include <string.h>

enum kind {
	FLAG,
	VALUE,
	VALUES,
	GROUPING
};

#define AT(field) offsetof(struct options, field)

static const struct known_option {
	const char *name;
	char letter; /* of its short form, if it has one */
	enum kind kind;
	size_t offset;
	const char *argument;
	const char *help;
} known[] = {
	{ "all", 0, FLAG, AT(all), NULL, "every program in the kernel (the default)" },
	{ "arch", 0, VALUE, AT(arch), "NAME", "the machine that the code is for, as in uname -m" },
	{ "asm", 0, FLAG, AT(assembly), NULL, "print the machine code beside the source" },
	{ "by", 0, GROUPING, AT(by), "WHAT", "line (the default), function or program" },
	{ "callers", 0, FLAG, AT(callers), NULL,
	  "take them as return addresses, and give each call's line" },
	{ "event", 'e', VALUE, AT(event), "EVENT", "this perf event" },
	{ "freq", 'F', VALUE, AT(frequency), "HZ", "samples a second on each CPU" },
	{ "from", 0, VALUE, AT(from), "FILE", "the programs of a recording" },
	{ "id", 0, VALUES, AT(ids), "N", "the program with this id; may be repeated" },
	{ "json", 0, FLAG, AT(json), NULL, "print JSON" },
	{ "kallsyms", 0, VALUE, AT(kallsyms), "FILE",
	  "name the kernel's functions from a copy of /proc/kallsyms" },
	{ "lines", 0, FLAG, AT(lines), NULL, "add each function's table of lines" },
	{ "object", 0, VALUES, AT(objects), "FILE.o",
	  "show inlined calls from its DWARF; may be repeated" },
	{ "output", 'o', VALUE, AT(output), "FILE", "the file to write" },
	{ "pid", 'p', VALUE, AT(pid), "PID", "only this process, or these with commas between" },
	{ "pinned", 0, VALUES, AT(pinned), "PATH", "a pinned program or link; may be repeated" },
	{ "program", 0, VALUE, AT(program), "P", "only the program with this name, id or tag" },
	{ "self", 0, FLAG, AT(self), NULL, "count samples by their own address alone" },
	{ "snapshot", 0, VALUES, AT(snapshots), "FILE",
	  "supply programs that FILE lacks; may be repeated" },
	{ "source", 0, VALUES, AT(sources), "DIR",
	  "find there the text that BTF lacks; may be repeated" },
	{ "switch-output", 0, VALUE, AT(switch_output), "WHEN",
	  "start a new file after a time (10s) or size (1G)" },
};

/* What getopt returns for known[0], if that has no letter. */
#define FIRST_LONG 256
#define HELP_COLUMN 28

int usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsay("", format, arguments);
	va_end(arguments);
	fputs("See 'bpflines --help'.\n", stderr);
	return EXIT_USAGE;
}

static bool accepts(const struct command *command, const struct known_option *option)
{
	for (const char *name = command->accepts; *name; name += strspn(name, " ")) {
		size_t length = strcspn(name, " ");

		if (!strncmp(name, option->name, length) && !option->name[length])
			return true;
		name += length;
	}
	return false;
}

static int code_of(const struct known_option *option)
{
	return option->letter ?: FIRST_LONG + (int)(option - known);
}

static void print_help(const struct command *command)
{
	printf("usage: bpflines %s %s\n\n  %s\n\n", command->name, command->synopsis,
	       command->summary);
	for (const struct known_option *option = known; option < known + ARRAY_SIZE(known);
	     option++) {
		int width;

		if (!accepts(command, option))
			continue;
		width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
		width += printf("--%s %s", option->name, option->argument ?: "");
		printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
	}
}

static enum grouping parse_grouping(const char *text)
{
	if (!strcasecmp(text, "line"))
		return BY_LINE;
	if (!strcasecmp(text, "function"))
		return BY_FUNCTION;
	if (!strcasecmp(text, "program"))
		return BY_PROGRAM;
	exit(usage_error("--by takes line, function or program, not '%s'", text));
}

static void take_option(struct options *options, int code, const char *value)
{
	const struct known_option *option = known;
	struct values *values;
	void *field;

	while (code_of(option) != code)
		if (++option == known + ARRAY_SIZE(known))
			exit(EXIT_USAGE); /* getopt has said why */
	field = (char *)options + option->offset;
	switch (option->kind) {
	case FLAG:
		*(bool *)field = true;
		break;
	case VALUE:
		*(const char **)field = value;
		break;
	case VALUES:
		values = field;
		append(values->list, values->count, value);
		break;
	case GROUPING:
		*(enum grouping *)field = parse_grouping(value);
		break;
	}
}

void options_parse(struct options *options, const struct command *command, int argc, char **argv)
{
	struct option longs[ARRAY_SIZE(known) + 2] = { { "help", no_argument, NULL, 'h' } };
	char shorts[2 * ARRAY_SIZE(known) + 3] = "";
	char *next_short = stpcpy(shorts, command->wraps_command ? "+h" : "h");
	struct option *next_long = longs + 1;
	int letter;

	for (const struct known_option *option = known; option < known + ARRAY_SIZE(known);
	     option++) {
		if (!accepts(command, option))
			continue;
		*next_long++ = (struct option){ option->name,
						option->argument ? required_argument : no_argument,
						NULL, code_of(option) };
		if (option->letter) {
			*next_short++ = option->letter;
			*next_short++ = ':';
		}
	}

	*options = (struct options){ .by = BY_LINE };
	argv[0] = "bpflines"; /* for getopt's messages */
	while ((letter = getopt_long(argc, argv, shorts, longs, NULL)) != -1) {
		if (letter == 'h') {
			print_help(command);
			exit(EXIT_SUCCESS);
		}
		take_option(options, letter, optarg);
	}
	options->operands = argv + optind;
	options->nr_operands = argc - optind;
	if (options->nr_operands < command->min_operands ||
	    options->nr_operands > command->max_operands)
		exit(usage_error("usage: bpflines %s %s", command->name, command->synopsis));
}

void options_free(struct options *options)
{
	free(options->ids.list);
	free(options->objects.list);
	free(options->pinned.list);
	free(options->snapshots.list);
	free(options->sources.list);
}
