/* Topology files, line by line, and ibsim's directives: include, module and do. */
#include "base/log.h"
#include "topology/reader.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES (256U << 20)
#define MAX_DEPTH 16
#define MAX_FILES 65536
#define MAX_COMMANDS 65536

typedef int line_reader(struct reader *r, char *s);

static const char *keep_file_name(struct topology *t, const char *name)
{
	char **files = array_grow(t->files, t->num_files, sizeof(*files));

	if (!files)
		return NULL;
	t->files = files;
	files[t->num_files] = strdup(name);
	return files[t->num_files++];
}

/* Takes over @stream. */
static int read_stream(struct reader *r, FILE *stream, const char *name, line_reader *read_line)
{
	struct text *outer = r->text, *text = text_open(stream, keep_file_name(r->t, name));
	u64 counted = 0;
	int result;

	if (!text)
		return topology_no_memory();
	r->text = text;
	r->depth++;
	result = text->at.file ? 0 : topology_no_memory();
	while (result >= 0 && (result = text_next_line(text)) > 0) {
		r->bytes += text->bytes - counted;
		counted = text->bytes;
		r->at = text->at;
		result = r->bytes <= MAX_BYTES ?
				 read_line(r, text->line) :
				 reader_error(r, "a topology has at most %u MiB", MAX_BYTES >> 20);
	}
	r->depth--;
	r->text = outer;
	r->node = NULL;
	text_close(text);
	return result;
}

/* A file must not make us wait on a pipe or a terminal that it names. */
static FILE *open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return NULL;
	errno = EINVAL;
	return S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

/* ibsim looks in the working folder. Failing that, we look beside the file that names it. */
static int read_nested(struct reader *r, const char *name, line_reader *read_line)
{
	const char *outer = r->at.file, *slash = strrchr(outer, '/');
	char beside[PATH_MAX];
	FILE *stream;

	if (r->depth > MAX_DEPTH)
		return reader_error(r, "files nest more than %u deep; does one include itself?",
				    MAX_DEPTH);
	if (r->t->num_files > MAX_FILES)
		return reader_error(r, "a topology includes at most %u files", MAX_FILES);

	stream = open_regular(name);
	if (!stream && errno == ENOENT && slash && *name != '/' &&
	    snprintf(beside, sizeof(beside), "%.*s/%s", (int)(slash - outer), outer, name) <
		    (int)sizeof(beside)) {
		stream = open_regular(beside);
		name = stream ? beside : name;
	}
	if (!stream)
		return reader_error(r, "cannot read %s: %s", name,
				    errno == EINVAL ? "it is not a regular file" : strerror(errno));
	r->node = NULL;
	return read_stream(r, stream, name, read_line);
}

static int keep_command(struct reader *r, struct console_command command)
{
	struct topology *t = r->t;
	struct topology_command *commands;

	for (unsigned int i = 0; i < command.num_targets; i++) {
		struct console_target given = command.targets[i];

		if (reader_expand(r, command.targets[i].id, given.id))
			return -EINVAL;
	}
	if (t->num_commands == MAX_COMMANDS)
		return reader_error(r, "a topology has at most %u commands", MAX_COMMANDS);
	commands = array_grow(t->commands, t->num_commands, sizeof(*commands));
	if (!commands)
		return topology_no_memory();
	t->commands = commands;
	commands[t->num_commands++] = (struct topology_command){ command, r->at };
	return 0;
}

/* Commands that only show something have nobody to show it to. */
static int read_command(struct reader *r, char *s)
{
	struct console_command command;
	char why[256];

	if (console_parse(&s, &command, why, sizeof(why)))
		return reader_error(r, "%s", why);
	if (command.verb == CONSOLE_SCRIPT)
		return read_nested(r, s, read_command);
	return command.verb <= CONSOLE_LAST_CHANGE ? keep_command(r, command) : 0;
}

static int read_module(struct reader *r, char *s)
{
	char *name;

	if (!scan_quoted(&s, &name) || strlen(name) >= sizeof(r->module))
		return reader_error(r, "expected module=\"PREFIX\", of at most %zu bytes",
				    sizeof(r->module) - 1);
	snprintf(r->module, sizeof(r->module), "%s", name);
	return 0;
}

static int read_topology_line(struct reader *r, char *s)
{
	/* Slurm's is first, since a continued line may start with anything. */
	static line_reader *const readers[] = { read_slurm_line, read_record_line,
						read_listing_line, read_linkinfo_line,
						read_lst_line };
	int result = LINE_NOT_MINE;
	char *name;

	for (size_t i = 0; i < ARRAY_SIZE(readers) && result == LINE_NOT_MINE; i++)
		result = readers[i](r, s);
	if (result != LINE_NOT_MINE)
		return result;
	if (scan_word(&s, "module"))
		return scan_char(&s, '=') ? read_module(r, s) : 0;
	/*
	 * A banner too may start with "Do" or "Include". Commands that matter have a quote or '!'.
	 */
	if (scan_word(&s, "do"))
		return !scan_end(&s) && (*s == '!' || strpbrk(s, "\"[")) ? read_command(r, s) : 0;
	if (!scan_word(&s, "include") || scan_end(&s))
		return 0;
	if (scan_quoted(&s, &name))
		return read_nested(r, name, read_topology_line);
	return strpbrk(s, " \t") ? 0 : read_nested(r, s, read_topology_line);
}

static int read_topology(struct reader *r, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	FILE *stream = is_stdin ? stdin : fopen(path, "re");
	const char *name = is_stdin ? "standard input" : path;
	int err = -errno;

	if (!stream) {
		log_error("%s: %s", path, strerror(-err));
		return err;
	}
	err = read_stream(r, stream, name, read_topology_line);
	if (!err && r->format == FORMAT_LINKINFO)
		err = read_linkinfo_finish(r);
	if (!err && r->format == FORMAT_SLURM)
		err = read_slurm_finish(r);
	if (err)
		return err;
	if (!r->t->num_nodes) {
		log_error(
			"%s: no node was found; expected the output of `ibnetdiscover` or `iblinkinfo`, "
			"ibdiagnet's .lst or .ibnetdiscover file, Slurm's topology.conf, or an ibsim "
			"net file",
			name);
		return -EINVAL;
	}
	return reader_resolve(r);
}

int topology_read(struct topology **t, const char *path)
{
	struct reader r = {
		.t = calloc(1, sizeof(*r.t)),
		/* ibsim's, which its users' scripts know. */
		.guid_base = { 0, 0x100000, 0x200000, 0x300000 },
		.vendor_id = VENDOR_MELLANOX,
		.device_id = -1,
	};
	int err;

	memcpy(r.next_guid, r.guid_base, sizeof(r.next_guid));
	err = r.t ? read_topology(&r, path) : topology_no_memory();
	for (u32 i = 0; i < r.num_ends; i++)
		free(r.ends[i].peer_id);
	free(r.ends);
	free(r.link_lines);
	free(r.statement);
	tree_free(r.names);
	if (err)
		topology_free(r.t);
	else
		*t = r.t;
	return err;
}
