#include "programs.h"
#include "log.h"
#include "vector.h"

#include <bpf/btf.h>

int bpflines_programs_new(const struct bpflines_log *log, struct bpflines_programs **set)
{
	*set = calloc(1, sizeof(**set));
	if (!*set)
		return log_if_out_of_memory(log, -ENOMEM);
	if (log)
		(*set)->log = *log;
	return 0;
}

void bpflines_programs_free(struct bpflines_programs *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->count; i++)
		bl_program_free(set->programs[i]);
	for (size_t i = 0; i < set->nr_btfs; i++)
		btf__free(set->btfs[i].btf);
	free(set->programs);
	free(set->btfs);
	free(set);
}

const struct bpflines_program *bpflines_programs_at(const struct bpflines_programs *set,
						    size_t index)
{
	return index < set->count ? &set->programs[index]->public : NULL;
}

int bl_programs_add_btf(struct bpflines_programs *set, struct shared_btf btf)
{
	if (vector_push(set->btfs, set->nr_btfs, btf))
		return 0;
	btf__free(btf.btf);
	return -ENOMEM;
}

int bl_programs_add_block(struct bpflines_programs *set, struct bpflines_block *block,
			  const struct btf *btf)
{
	struct program *program;
	int err = bl_program_new(block, btf, &program);

	if (err)
		return err;
	set->has_hidden |= !program->public.nr_functions;
	if (vector_push(set->programs, set->count, program))
		return 0;
	bl_program_free(program);
	return -ENOMEM;
}
