#include "place.h"

struct place place_at(struct input *input, const struct bpflines_symbol *symbol,
		      const struct bpflines_line *line)
{
	struct input_symbol *known = &input->symbols[symbol->index];
	struct place place = { input, symbol, line, NULL };

	if (!line || !input->inlining.nr_objects)
		return place;
	if (!known->scopes)
		known->scopes = inlining_scopes(&input->inlining, symbol->function);
	place.scope = known->scopes[line - symbol->function->lines];
	return place;
}

bool place_step_out(struct place *place)
{
	if (!place->scope)
		return false;
	place->line = &place->scope->call;
	place->scope = place->scope->parent;
	return true;
}

const char *place_text(const struct place *place)
{
	return place->line ? sources_text(&place->input->sources, place->line) : "";
}

const char *program_label(const struct bpflines_symbol *symbol)
{
	return symbol->program && symbol->program->name[0] ? symbol->program->name : symbol->name;
}
