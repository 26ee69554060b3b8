/* One table of options, from which each subcommand takes some. */
#include "cli.h"
#include "output.h"

#include <getopt.h>
#include <stdarg.h>
#include <string.h>

static const struct known_option {
	char letter;
	bool has_short_form;
	const char *name;
	const char *argument;
	const char *help;
} known[] = {
	{ 'a', false, "all", NULL, "every program in the kernel (the default)" },
	{ 'b', false, "by", "WHAT", "line (the default), function or program" },
	{ 'c', false, "callers", NULL, "take them as return addresses, and give each call's line" },
	{ 'e', true, "event", "EVENT", "this perf event" },
	{ 'f', false, "from", "FILE", "the programs of a recording" },
	{ 'F', true, "freq", "HZ", "samples a second on each CPU" },
	{ 'i', false, "id", "N", "the program with this id; may be repeated" },
	{ 'j', false, "json", NULL, "print JSON" },
	{ 'k', false, "kallsyms", "FILE", "name kernel frames from a copy of /proc/kallsyms" },
	{ 'l', false, "lines", NULL, "add each function's table of lines" },
	{ 'o', true, "output", "FILE", "the file to write" },
	{ 'p', false, "program", "P", "only the program with this name, id or tag" },
	{ 'P', false, "pinned", "PATH", "a pinned program or link; may be repeated" },
	{ 's', false, "snapshot", "FILE", "supply programs that FILE lacks; may be repeated" },
};

#define NR_KNOWN (sizeof(known) / sizeof(known[0]))

int usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsay("", format, arguments);
	va_end(arguments);
	fputs("See 'bpflines --help'.\n", stderr);
	return EXIT_USAGE;
}

static const struct known_option *find_known(char letter)
{
	const struct known_option *option = known;

	while (option->letter != letter)
		option++;
	return option;
}

static void print_help(const struct command *command)
{
	printf("usage: bpflines %s %s\n\n  %s\n\n", command->name, command->synopsis,
	       command->summary);
	for (const char *letter = command->accepts; *letter; letter++) {
		const struct known_option *option = find_known(*letter);
		int width = option->has_short_form ? printf("  -%c, ", *letter) : printf("      ");

		width += printf("--%s %s", option->name, option->argument ?: "");
		printf("%*s%s\n", 24 - width, "", option->help);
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

static void add_value(struct values *values, const char *value)
{
	values->list = need(reallocarray(values->list, values->count + 1, sizeof(value)));
	values->list[values->count++] = value;
}

static void take_option(struct options *options, int letter, const char *value)
{
	switch (letter) {
	case 'a':
		options->all = true;
		break;
	case 'b':
		options->by = parse_grouping(value);
		break;
	case 'c':
		options->callers = true;
		break;
	case 'e':
		options->event = value;
		break;
	case 'f':
		options->from = value;
		break;
	case 'F':
		options->frequency = value;
		break;
	case 'i':
		add_value(&options->ids, value);
		break;
	case 'j':
		options->json = true;
		break;
	case 'k':
		options->kallsyms = value;
		break;
	case 'l':
		options->lines = true;
		break;
	case 'o':
		options->output = value;
		break;
	case 'p':
		options->program = value;
		break;
	case 'P':
		add_value(&options->pinned, value);
		break;
	case 's':
		add_value(&options->snapshots, value);
		break;
	default:
		exit(EXIT_USAGE); /* getopt has said why */
	}
}

void options_parse(struct options *options, const struct command *command, int argc, char **argv)
{
	struct option longs[NR_KNOWN + 2] = { { "help", no_argument, NULL, 'h' } };
	char shorts[2 * NR_KNOWN + 3] = "";
	char *next_short = stpcpy(shorts, command->wraps_command ? "+h" : "h");
	int letter;

	for (size_t i = 0; command->accepts[i]; i++) {
		const struct known_option *option = find_known(command->accepts[i]);

		longs[i + 1] = (struct option){ option->name,
						option->argument ? required_argument : no_argument,
						NULL, option->letter };
		if (option->has_short_form) {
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
	free(options->pinned.list);
	free(options->snapshots.list);
}
