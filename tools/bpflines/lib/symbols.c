#include "symbols.h"
#include "lookalikes.h"
#include "programs.h"
#include "vector.h"

#include <stdio.h>

static const char *function_part(const char *name)
{
	const char *tag = bl_symbol_tag(name);

	return tag && tag[TAG_LENGTH] == '_' && tag[TAG_LENGTH + 1] ? tag + TAG_LENGTH + 1 : name;
}

static void attach(struct bpflines_symbol *symbol, const struct bpflines_program *program,
		   const struct bpflines_function *function)
{
	symbol->program = program;
	symbol->function = function;
	if (function->nr_lines && function->name[0])
		symbol->function_name = function->name;
}

/* Pairs loads with unloads. The result is sorted as they are: by address, then by time. */
static int add_recorded(struct symbols *symbols, const struct history *history)
{
	for (size_t i = 0; i < history->nr_function_changes; i++) {
		const struct change *change = &history->changes[i];
		bool follows = i && change[-1].address == change->address;
		struct symbol symbol = { 0 };

		symbol.public = (struct bpflines_symbol){
			.name = change->name,
			.function_name = function_part(change->name),
			.address = change->address,
			.size = change->size,
		};
		/* A new load ends the last one too, whose unload may not have been recorded. */
		if (follows && change[-1].is_load) {
			symbols->list[symbols->count - 1].public.unloaded = change->time;
			if (!change->is_load)
				continue;
		}
		if (change->is_load) {
			symbol.load = change;
			symbol.public.loaded = change->time;
			symbol.public.unloaded = FOREVER;
		} else {
			/* An unload alone still tells what was there before. */
			symbol.public.loaded = follows ? change[-1].time : 0;
			symbol.public.unloaded = change->time;
		}
		if (!vector_push(symbols->list, symbols->count, symbol))
			return -ENOMEM;
	}
	return 0;
}

/* For a function that no record names. The kernel calls an entry function by the program's tag. */
static int add_unrecorded(struct symbols *symbols, const struct bpflines_program *program,
			  const struct bpflines_function *function, struct lifetime life,
			  bool assumed)
{
	const char *tag = function == program->functions ? program->tag : function->tag;
	struct symbol symbol = { .owns_name = true };
	char *name;

	if (!function->size)
		return 0;
	if (asprintf(&name, SYMBOL_PREFIX "%s%s%.480s", tag, function->name[0] ? "_" : "",
		     function->name) < 0)
		return -ENOMEM;
	symbol.public = (struct bpflines_symbol){
		.name = name,
		.function_name = function_part(name),
		.address = function->address,
		.size = function->size,
		.loaded = life.loaded,
		.unloaded = life.unloaded,
		.assumed = assumed,
	};
	attach(&symbol.public, program, function);
	if (vector_push(symbols->list, symbols->count, symbol))
		return 0;
	free(name);
	return -ENOMEM;
}

static int by_address_and_end(const void *left, const void *right)
{
	const struct bpflines_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->unloaded, b->unloaded);
}

static bool has_tag(const struct bpflines_symbol *symbol, const char *tag)
{
	const char *own = bl_symbol_tag(symbol->name);

	return own && !strncmp(own, tag, TAG_LENGTH);
}

/* The symbol that held a function's address when its program was loaded, or next took it. */
static struct bpflines_symbol *find_stay(const struct symbols *recorded,
					 const struct bpflines_program *program,
					 const struct bpflines_function *function,
					 struct lifetime life)
{
	const struct bpflines_symbol key = { .address = function->address,
					     .unloaded = life.loaded + 1 };
	size_t i = vector_rank(&key, recorded->list, recorded->count, sizeof(struct symbol),
			       by_address_and_end);
	struct symbol *symbol = i < recorded->count ? &recorded->list[i] : NULL;

	if (!symbol || symbol->public.address != function->address ||
	    symbol->public.size != function->size || symbol->public.loaded >= life.unloaded)
		return NULL;
	if (symbol->load && symbol->load->id == program->block->info.id)
		return &symbol->public;
	if (symbol->public.function)
		return NULL;
	if (has_tag(&symbol->public, program->tag) || has_tag(&symbol->public, function->tag))
		return &symbol->public;
	return NULL;
}

static int join_own(struct symbols *symbols, const struct history *history,
		    const struct bpflines_programs *own)
{
	size_t nr_recorded = symbols->count;

	for (size_t i = 0; i < own->count; i++) {
		const struct bpflines_program *program = &own->programs[i]->public;
		struct lifetime life = bl_history_lifetime(history, program->block->info.id);

		for (size_t j = 0; j < program->nr_functions; j++) {
			const struct bpflines_function *function = &program->functions[j];
			const struct symbols recorded = { symbols->list, nr_recorded };
			struct bpflines_symbol *stay =
				find_stay(&recorded, program, function, life);

			if (stay)
				attach(stay, program, function);
			else if (add_unrecorded(symbols, program, function, life, false))
				return -ENOMEM;
		}
	}
	return 0;
}

/* Marks in seen, which may be NULL, each program of the set that a symbol matches. */
static int join_lookalikes(struct symbols *symbols, const struct bpflines_programs *set, bool *seen)
{
	struct lookalikes lookalikes = { 0 };
	int err = bl_lookalikes_index(&lookalikes, set);

	for (size_t i = 0; !err && i < symbols->count; i++) {
		struct bpflines_symbol *symbol = &symbols->list[i].public;
		const struct lookalike *match =
			bl_lookalikes_find(&lookalikes, symbol, symbols->list[i].load);

		if (!match)
			continue;
		if (seen)
			seen[match->program_index] = true;
		if (!symbol->function || !symbol->function->nr_lines)
			attach(symbol, match->program, match->function);
	}
	free(lookalikes.list);
	return err;
}

static int join_extra(struct symbols *symbols, const struct bpflines_programs *extra)
{
	const struct lifetime always = { 0, FOREVER };
	bool *seen = calloc(extra->count, sizeof(*seen));
	int err = seen ? join_lookalikes(symbols, extra, seen) : -ENOMEM;

	/* Without privilege, perf does not learn of the programs loaded before it started. */
	for (size_t i = 0; !err && i < extra->count; i++) {
		const struct bpflines_program *program = &extra->programs[i]->public;

		for (size_t j = 0; !err && !seen[i] && j < program->nr_functions; j++)
			err = add_unrecorded(symbols, program, &program->functions[j], always,
					     true);
	}
	free(seen);
	return err;
}

int bl_symbols_borrow(struct symbols *symbols, const struct bpflines_programs *set)
{
	return join_lookalikes(symbols, set, NULL);
}

/*
 * Among what was there from the start, trust decides. Last comes a stored program that no record
 * names: each file of a --switch-output run also stores those that went during earlier files. Above
 * it are trampolines: perf knows only where they begin and gives each a page, which may cover
 * programs.
 */
static int trust(const struct symbol *symbol)
{
	if (symbol->public.assumed)
		return 2;
	if (symbol->owns_name && symbol->public.unloaded == FOREVER)
		return 0;
	return symbol->public.function || bl_symbol_tag(symbol->public.name) ? 3 : 1;
}

static int by_precedence(const void *left, const void *right)
{
	const struct bpflines_symbol *a = left, *b = right;
	int order = COMPARE(a->loaded, b->loaded) ?: COMPARE(trust(left), trust(right));

	return order ?: by_address_and_end(a, b);
}

int bl_symbols_build(struct symbols *symbols, const struct history *history,
		     const struct bpflines_programs *own, const struct bpflines_programs *extra)
{
	int err = add_recorded(symbols, history) ?: join_own(symbols, history, own);

	if (!err && extra && extra->count)
		err = join_extra(symbols, extra);
	vector_sort(symbols->list, symbols->count, sizeof(struct symbol), by_precedence);
	for (size_t i = 0; i < symbols->count; i++)
		symbols->list[i].public.index = i;
	return err;
}

void bl_symbols_free(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++)
		if (symbols->list[i].owns_name)
			free((void *)symbols->list[i].public.name);
	free(symbols->list);
}
