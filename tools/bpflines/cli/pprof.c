/* bpflines pprof: the stacks as a gzipped Profile of pprof's profile.proto. */
#include "output.h"
#include "protobuf.h"
#include "stacks.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* The numbers of the fields, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING
};
enum {
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_STRING
};
enum {
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINED
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};

#define ONLY_MAPPING 1

struct string {
	const char *text;
	uint64_t index;
};

/* Fields may come in any order, so each string, function and location is written on first use. */
struct profile {
	struct message message;
	void *strings; /* a tsearch() tree */
	uint64_t nr_strings;
	struct tally functions, locations;
};

static int by_text(const void *left, const void *right)
{
	const struct string *a = left, *b = right;

	return strcmp(a->text, b->text);
}

/* The text must last as long as the profile. */
static const struct string *add_string(struct profile *profile, const char *text)
{
	struct string key = { text, profile->nr_strings }, *string;
	struct string **found = tfind(&key, &profile->strings, by_text);
	char *clean;

	if (found)
		return *found;
	string = need(malloc(sizeof(*string)));
	*string = key;
	need(tsearch(string, &profile->strings, by_text));
	profile->nr_strings++;
	clean = text_clean(text);
	message_put_bytes(&profile->message, PROFILE_STRING, clean, strlen(clean));
	free(clean);
	return string;
}

static void put_string(struct profile *profile, struct message *message, unsigned int field,
		       const char *text)
{
	message_put_number(message, field, add_string(profile, text)->index);
}

/* pprof keeps the file with the function, so a function with lines from two files is two. */
static uint64_t function_id(struct profile *profile, const struct row *frame)
{
	bool has_file = strcmp(frame->file, NO_FILE) != 0;
	const char *plain = has_file ? frame->function : frame->symbol;
	const struct string *name = add_string(profile, frame->inlined[0] ? frame->inlined : plain);
	const struct string *file = add_string(profile, has_file ? frame->file : "");
	const void *key[] = { name, file };
	const struct tally_entry *entry = tally_add(&profile->functions, key, ARRAY_SIZE(key));
	struct message function;

	if (entry->count == 1) {
		message_start(&function);
		message_put_number(&function, FUNCTION_ID, entry->index + 1);
		message_put_number(&function, FUNCTION_NAME, name->index);
		message_put_number(&function, FUNCTION_SYSTEM_NAME, name->index);
		message_put_number(&function, FUNCTION_FILE, file->index);
		message_put_message(&profile->message, PROFILE_FUNCTION, &function);
	}
	return entry->index + 1;
}

/* A location is a frame with those inlined in it, which pprof lists innermost first. */
static uint64_t location_id(struct profile *profile, const struct row *const *frames, size_t count)
{
	const struct tally_entry *entry =
		tally_add(&profile->locations, (const void *const *)frames, count);
	struct message location, line;

	if (entry->count > 1)
		return entry->index + 1;
	message_start(&location);
	message_put_number(&location, LOCATION_ID, entry->index + 1);
	message_put_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
	while (count--) {
		message_start(&line);
		message_put_number(&line, LINE_FUNCTION, function_id(profile, frames[count]));
		message_put_number(&line, LINE_NUMBER, frames[count]->line);
		message_put_message(&location, LOCATION_LINE, &line);
	}
	message_put_message(&profile->message, PROFILE_LOCATION, &location);
	return entry->index + 1;
}

static void put_sample(struct profile *profile, const struct stack *stack)
{
	const char *program = NULL;
	struct message sample, label;

	message_start(&sample);
	for (size_t end = stack->depth, start; end; end = start) {
		for (start = end - 1; start && stack->frames[start]->inlined[0];)
			start--;
		message_put_number(&sample, SAMPLE_LOCATION,
				   location_id(profile, stack->frames + start, end - start));
		if (!program && frame_is_bpf(stack->frames[start]))
			program = stack->frames[start]->program;
	}
	message_put_number(&sample, SAMPLE_VALUE, stack->samples);
	message_start(&label);
	put_string(profile, &label, LABEL_KEY, "program");
	put_string(profile, &label, LABEL_STRING, program ?: "");
	message_put_message(&sample, SAMPLE_LABEL, &label);
	message_put_message(&profile->message, PROFILE_SAMPLE, &sample);
}

static void put_preamble(struct profile *profile)
{
	struct message type, mapping;

	add_string(profile, ""); /* the format wants it first */
	message_start(&type);
	put_string(profile, &type, VALUE_TYPE_TYPE, "samples");
	put_string(profile, &type, VALUE_TYPE_UNIT, "count");
	message_put_message(&profile->message, PROFILE_SAMPLE_TYPE, &type);

	/* This tells a reader that names are complete, so it looks for no binary. */
	message_start(&mapping);
	message_put_number(&mapping, MAPPING_ID, ONLY_MAPPING);
	put_string(profile, &mapping, MAPPING_FILE, "[bpf]");
	for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
		message_put_number(&mapping, field, true);
	message_put_message(&profile->message, PROFILE_MAPPING, &mapping);
}

static int put_gzipped(FILE *out, const void *context)
{
	const struct message *message = context;
	gzFile gzip = gzdopen(dup(fileno(out)), "wb");
	bool written = gzip && gzfwrite(message->data, message->size, 1, gzip);

	return gzclose(gzip) == Z_OK && written ? 0 : -(errno ?: EIO);
}

static int write_profile(const struct stacks *stacks, const char *path)
{
	struct profile profile = { 0 };
	int status;

	message_start(&profile.message);
	put_preamble(&profile);
	for (size_t i = 0; i < stacks->count; i++)
		put_sample(&profile, &stacks->list[i]);
	message_finish(&profile.message);
	status = write_output(path, put_gzipped, &profile.message);

	free(profile.message.data);
	tdestroy(profile.strings, free);
	tally_free(&profile.functions);
	tally_free(&profile.locations);
	return status;
}

static int pprof(struct input *input)
{
	struct stacks stacks;
	int status = stacks_read(&stacks, input, false);

	status = status ?: write_profile(&stacks, input->options->output);
	if (!status)
		input_explain(input);
	stacks_free(&stacks);
	return status;
}

int run_pprof(const struct options *options)
{
	if (!strcmp(options->output ?: "-", "-") && isatty(STDOUT_FILENO))
		return usage_error(
			"a profile is binary, and standard output is a terminal; add -o FILE");
	return input_run(options, pprof);
}
