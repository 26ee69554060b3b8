#include "history.h"
#include "vector.h"

#include <linux/perf_event.h>

#define MAX_CHANGES (1u << 22)
#define MAX_NAME_LENGTH 512 /* the kernel's KSYM_NAME_LEN */

const char *bl_symbol_tag(const char *name)
{
	if (strncmp(name, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX)) != 0)
		return NULL;
	name += strlen(SYMBOL_PREFIX);
	return strspn(name, "0123456789abcdef") == TAG_LENGTH ? name : NULL;
}

/* These two return whether the record is of a kind that matters here. */
static bool parse_ksymbol(struct cursor *in, struct change *change)
{
	uint16_t kind;

	change->address = cursor_u64(in);
	change->size = cursor_u32(in);
	kind = cursor_u16(in);
	change->is_load = !(cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	/* perf takes trampolines from kallsyms, which shows the unprivileged address 0. */
	return kind == PERF_RECORD_KSYMBOL_TYPE_BPF && change->address;
}

static bool parse_bpf_event(struct cursor *in, struct change *change)
{
	uint16_t kind = cursor_u16(in);
	uint8_t tag[BPF_TAG_SIZE];

	cursor_u16(in); /* flags */
	change->id = cursor_u32(in);
	cursor_copy(in, tag, sizeof(tag));
	bl_format_tag(change->tag, tag);
	change->is_load = kind == PERF_BPF_EVENT_PROG_LOAD;
	return change->is_load || kind == PERF_BPF_EVENT_PROG_UNLOAD;
}

int bl_history_add(struct history *history, struct events *events, struct record *record,
		   uint64_t sequence)
{
	bool is_function = record->type == PERF_RECORD_KSYMBOL, matters;
	struct change change = { .sequence = sequence };
	struct cursor *in = &record->body;
	struct trailer trailer;
	int err = bl_events_parse_trailer(events, record, &trailer);

	if (err)
		return err;
	change.time = trailer.time;
	change.tid = trailer.tid;
	matters = is_function ? parse_ksymbol(in, &change) : parse_bpf_event(in, &change);
	if (in->overrun)
		return record_too_short(record);
	if (!matters)
		return 0;
	if (history->count == MAX_CHANGES)
		return record_error(record, "over the limit of %u loads and unloads", MAX_CHANGES);

	if (is_function) {
		if (cursor_left(in) > MAX_NAME_LENGTH)
			in->size = in->at + MAX_NAME_LENGTH;
		change.name = cursor_strdup(in);
		if (!change.name)
			return -ENOMEM;
	}
	if (!vector_push(history->changes, history->count, change)) {
		free(change.name);
		return -ENOMEM;
	}
	history->nr_function_changes += is_function;
	return 0;
}

static int by_time(const struct change *a, const struct change *b)
{
	return COMPARE(a->time, b->time) ?: COMPARE(a->sequence, b->sequence);
}

static int by_thread(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: by_time(a, b);
}

static int by_subject(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (!a->name != !b->name)
		return a->name ? -1 : 1;
	return (a->name ? COMPARE(a->address, b->address) : COMPARE(a->id, b->id)) ?: by_time(a, b);
}

/* The loading thread announces each function, then the program that they make up. */
static void assign_programs(struct history *history)
{
	const struct change *load = NULL;

	vector_sort(history->changes, history->count, sizeof(struct change), by_thread);
	for (size_t i = history->count; i--;) {
		struct change *change = &history->changes[i];

		if (!change->is_load)
			continue;
		if (!change->name) {
			load = change;
		} else if (load && load->tid == change->tid && bl_symbol_tag(change->name)) {
			change->id = load->id;
			memcpy(change->tag, load->tag, sizeof(change->tag));
		}
	}
}

void bl_history_finish(struct history *history, bool timed)
{
	for (size_t i = 0; !timed && i < history->count; i++)
		history->changes[i].time = history->changes[i].sequence;
	assign_programs(history);
	vector_sort(history->changes, history->count, sizeof(struct change), by_subject);
}

void bl_history_free(struct history *history)
{
	for (size_t i = 0; i < history->count; i++)
		free(history->changes[i].name);
	free(history->changes);
}

/* Ids are not reused, but perf may repeat a load at time 0: the kernel's own comes last. */
struct lifetime bl_history_lifetime(const struct history *history, uint32_t id)
{
	const struct change key = { .id = id, .time = FOREVER, .sequence = FOREVER };
	size_t i = vector_rank(&key, history->changes, history->count, sizeof(key), by_subject);
	struct lifetime life = { 0, FOREVER };

	for (int looked = 0; looked < 2 && i-- > history->nr_function_changes; looked++) {
		const struct change *change = &history->changes[i];

		if (change->id != id)
			break;
		if (change->is_load) {
			life.loaded = change->time;
			break;
		}
		life.unloaded = change->time;
	}
	return life;
}
