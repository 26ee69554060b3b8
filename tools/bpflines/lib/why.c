#include "why.h"
#include "file.h"
#include "programs.h"

#define TAKE_A_SNAPSHOT \
	"run 'bpflines snapshot --all -o FILE' while the program is loaded and add --snapshot FILE"

static const char hidden[] =
	"the kernel hid the program's addresses for lack of privilege; record or snapshot as root, "
	"with kernel.kptr_restrict below 2";

static bool is_tracer(const struct bpf_prog_info *info)
{
	return info->type == BPF_PROG_TYPE_KPROBE || info->type == BPF_PROG_TYPE_TRACEPOINT ||
	       info->type == BPF_PROG_TYPE_PERF_EVENT ||
	       info->type == BPF_PROG_TYPE_RAW_TRACEPOINT || info->type == BPF_PROG_TYPE_TRACING;
}

/*
 * Nothing in a program says what made it. But clang -g gives BTF and lines together, and a tracer
 * in C seldom lacks them, since its maps and CO-RE need BTF.
 */
static const char *why_no_line_info(const struct bpf_prog_info *info)
{
	if (info->btf_id || is_tracer(info))
		return "the program was loaded with no line information: generated code, such as "
		       "bpftrace's, has none, and C has it only if built with debug information; "
		       "'bpflines annotate --asm' counts by instruction";
	return "the program was loaded with no BTF; if it is written in C, compile it with clang -g "
	       "and keep its .BTF and .BTF.ext sections; if not, 'bpflines annotate --asm' counts "
	       "by instruction";
}

const char *bl_why_program_has_no_lines(const struct bpflines_program *program, bool has_btf)
{
	const struct bpf_prog_info *info = &program->block->info;

	if (!program->nr_functions)
		return hidden;
	if (!program->functions[0].size)
		return "the program is interpreted or offloaded, so it has no machine code; set "
		       "net.core.bpf_jit_enable to 1 and load it again";
	if (!info->btf_id || !info->nr_line_info)
		return why_no_line_info(info);
	if (!has_btf)
		return "the file has no BTF for the program; as root, " TAKE_A_SNAPSHOT;
	for (size_t i = 0; i < program->nr_functions; i++)
		if (program->functions[i].nr_lines)
			return NULL;
	return "the kernel did not map the program's lines to machine code, as its JIT compiler for "
	       "this architecture cannot; try a newer kernel";
}

const char *bpflines_why_no_programs(const struct bpflines_file *file)
{
	if (file->recording.pipe_mode)
		return "perf stores no programs in pipe mode; record to a file, or " TAKE_A_SNAPSHOT;
	if (file->source.truncated)
		return "the file is truncated, and programs are stored at its end; record again, "
		       "or " TAKE_A_SNAPSHOT;
	if (bpflines_file_is_snapshot(file))
		return "no program was loaded when the snapshot was taken";
	return "either none was loaded, or addresses were hidden from perf for lack of privilege; "
	       "record as root and without --no-bpf-event, or " TAKE_A_SNAPSHOT;
}

const char *bpflines_why_no_lines(const struct bpflines_file *file,
				  const struct bpflines_symbol *symbol)
{
	if (symbol->program)
		return symbol->program->why_no_lines ?: "no line record covers the address";
	if (!bl_symbol_tag(symbol->name))
		return "it is a trampoline or dispatcher, which the kernel makes from no source";
	if (file->has_extra)
		return "the recording lacks the program, and the snapshot has none, or several, with "
		       "its tag, name and size; take the snapshot while this very program is loaded";
	if (file->programs->has_hidden)
		return hidden;
	if (file->recording.pipe_mode || file->source.truncated)
		return bpflines_why_no_programs(file);
	return "perf did not store the program: it was unloaded too soon, loaded out of perf's sight, "
	       "or hidden for lack of privilege; use 'bpflines record' as root, or " TAKE_A_SNAPSHOT;
}

static bool excludes_kernel(const struct events *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (!events->list[i].exclude_kernel)
			return false;
	return events->count;
}

/* Trampolines and dispatchers have symbols too, and outlive the programs that they were for. */
static bool names_a_program(const struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++)
		if (bl_symbol_tag(symbols->list[i].public.name) && !symbols->list[i].public.assumed)
			return true;
	return false;
}

const char *bpflines_why_no_samples(const struct bpflines_file *file)
{
	if (bpflines_file_is_snapshot(file))
		return "a snapshot holds programs, not samples; give a recording as FILE, and this "
		       "file as --snapshot";
	if (excludes_kernel(&file->recording.events))
		return "only user space was sampled, as perf does for lack of privilege, and BPF runs "
		       "in the kernel; record as root, with no :u on the event";
	if (!file->nr_samples)
		return "the recording has no samples at all; record for longer";
	if (file->programs->has_hidden)
		return hidden;
	if (!names_a_program(&file->symbols))
		return "the recording names no BPF program: either none was loaded, or addresses were "
		       "hidden from perf for lack of privilege; record as root, or " TAKE_A_SNAPSHOT;
	return "the programs were idle, ran on behalf of other tasks, or ran with interrupts off, "
	       "where cpu-clock cannot sample; put them under load, and record all CPUs with a "
	       "hardware event such as cycles, if the machine has one";
}
