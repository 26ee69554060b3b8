#include "choice.h"

#include <stdlib.h>
#include <string.h>

bool is_chosen_program(const struct bpflines_program *program, const char *choice)
{
	char *end;

	if (!choice || !strcmp(choice, program->name) || !strcasecmp(choice, program->tag))
		return true;
	/* bpftool shows the kernel's copy of the name, which is cut to 15 characters. */
	if (!strncmp(choice, program->block->info.name, BPF_OBJ_NAME_LEN))
		return true;
	return strtoull(choice, &end, 10) == program->block->info.id && !*end;
}

bool is_chosen_symbol(const struct bpflines_symbol *symbol, const char *choice)
{
	if (!choice || !strcmp(choice, symbol->name))
		return true;
	return symbol->program ? is_chosen_program(symbol->program, choice) :
				 !strcmp(choice, symbol->function_name);
}

/* "cycles" chooses "cycles:P" and "cycles/freq=99/" as well. */
bool is_chosen_event(const char *name, const char *choice)
{
	return !choice ||
	       (!strncasecmp(name, choice, strlen(choice)) && strchr(":/", name[strlen(choice)]));
}
