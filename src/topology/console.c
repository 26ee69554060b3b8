#include "topology/console.h"

#include "topology/text.h"

#include <ctype.h>
#include <string.h>

/*
 * A verb's arguments, a letter each: a node with or without a port (T), a number (N), or a
 * counter (C). A small letter is optional.
 */
static const struct {
	const char *name, *arguments, *usage, *summary;
} verbs[] = {
	[CONSOLE_LINK] = { "Link", "TT", "\"ID\"[PORT] \"ID\"[PORT]", "add a cable" },
	[CONSOLE_UNLINK] = { "Unlink", "T", "\"ID\"{[PORT]}", "pull one cable, or all" },
	[CONSOLE_RELINK] = { "ReLink", "T", "\"ID\"{[PORT]}", "put them back" },
	[CONSOLE_CLEAR] = { "Clear", "T", "\"ID\"{[PORT]}", "pull them, and reset the ports" },
	[CONSOLE_GUID] = { "Guid", "TN", "\"ID\"{[PORT]} GUID", "change a GUID" },
	[CONSOLE_BASELID] = { "Baselid", "TNn", "\"ID\"[PORT] LID {LMC}", "change a LID" },
	[CONSOLE_ERROR] = { "Error", "TNn", "\"ID\"{[PORT]} PERCENT {ATTRIBUTE}",
			    "drop that share of MADs" },
	[CONSOLE_PERFORMANCE_SET] = { "PerformanceSet", "TCN", "\"ID\"[PORT] ATTRIBUTE.FIELD=N",
				      "set a counter" },
	[CONSOLE_DUMP] = { "Dump", "t", "{\"ID\"}", "show ports and forwarding tables" },
	[CONSOLE_ROUTE] = { "Route", "NN", "FROM-LID TO-LID", "show a path, hop by hop" },
	[CONSOLE_ATTACHED] = { "Attached", "", "", "list the management clients" },
	[CONSOLE_DISCONNECT] = { "X", "N", "CLIENT", "disconnect one" },
	[CONSOLE_START] = { "Start", "", "", "nothing: the fabric is running" },
	[CONSOLE_VERBOSE] = { "Verbose", "n", "{LEVEL}", "nothing: see `ibweave explain`" },
	[CONSOLE_WAIT] = { "Wait", "N", "SECONDS", "pause, while the fabric runs on" },
	[CONSOLE_HELP] = { "Help", "", "", "show this" },
	[CONSOLE_QUIT] = { "Quit", "", "", "leave the console" },
};

static bool copy_span(char *to, size_t size, char **s, size_t length)
{
	if (!length || length >= size)
		return false;
	snprintf(to, size, "%.*s", (int)length, *s);
	*s += length;
	return true;
}

/* The quotes may be left out where they hold one word. */
static bool scan_target(char **s, struct console_target *target)
{
	char *id;
	u64 num;

	if (scan_quoted(s, &id) ?
		    !copy_span(target->id, sizeof(target->id), &id, strlen(id)) :
		    !copy_span(target->id, sizeof(target->id), s, strcspn(*s, "\" \t[")))
		return false;
	target->port = WHOLE_NODE;
	if (scan_port(s, &num))
		target->port = min(num, INT16_MAX);
	return true;
}

static bool scan_counter(char **s, struct console_command *c)
{
	return copy_span(c->attribute, sizeof(c->attribute), s, strcspn(*s, ". \t")) &&
	       scan_char(s, '.') && copy_span(c->field, sizeof(c->field), s, strcspn(*s, "= \t")) &&
	       scan_char(s, '=');
}

static bool at_end(char **s)
{
	return scan_end(s) || **s == '#';
}

static bool scan_argument(char **s, char kind, struct console_command *command)
{
	if (at_end(s))
		return islower(kind);
	switch (toupper(kind)) {
	case 'T':
		return scan_target(s, &command->targets[command->num_targets++]);
	case 'N':
		return scan_number(s, &command->numbers[command->num_numbers++]);
	default:
		return scan_counter(s, command);
	}
}

static bool scan_arguments(char **s, struct console_command *command)
{
	for (const char *kind = verbs[command->verb].arguments; *kind; kind++)
		if (!scan_argument(s, *kind, command))
			return false;
	/* ibsim's own help spells it "Start network". */
	if (command->verb == CONSOLE_START)
		scan_word(s, "network");
	return at_end(s);
}

static int scan_verb(char **s)
{
	if (scan_end(s))
		return CONSOLE_NOTHING;
	if (**s == '#')
		return CONSOLE_ECHO;
	if (scan_char(s, '!'))
		return CONSOLE_SCRIPT;
	if (scan_char(s, '?'))
		return CONSOLE_HELP;
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (scan_word(s, verbs[i].name))
			return i;
	return -ENOENT;
}

int console_parse(char **line, struct console_command *command, char *why, size_t why_size)
{
	int verb;

	/* A transcript has ibsim's prompt before each command. */
	if (!scan_end(line) && !strncmp(*line, "sim>", 4))
		*line += 4;
	verb = scan_verb(line);
	if (verb < 0) {
		size_t used = snprintf(why, why_size, "'%.*s' is no command; these are:",
				       (int)min(strcspn(*line, " \t"), 40), *line);

		for (size_t i = 0; i < ARRAY_SIZE(verbs) && used < why_size; i++)
			used += snprintf(why + used, why_size - used, " %s", verbs[i].name);
		return verb;
	}

	*command = (struct console_command){ .verb = verb };
	if (verb == CONSOLE_SCRIPT && scan_end(line)) {
		snprintf(why, why_size, "usage: !FILE");
		return -EINVAL;
	}
	if (verb >= CONSOLE_SCRIPT || scan_arguments(line, command))
		return 0;
	snprintf(why, why_size, "usage: %s %s", verbs[verb].name, verbs[verb].usage);
	return -EINVAL;
}

void console_print_help(FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		fprintf(out, "%-15s%-36s%s\n", verbs[i].name, verbs[i].usage, verbs[i].summary);
	fprintf(out, "%-51s%s\n%-51s%s\n", "!FILE", "run a file of commands", "# TEXT", "echo");
	fputs("What is in { } is optional. Letter case does not matter, except in an ID.\n", out);
}
