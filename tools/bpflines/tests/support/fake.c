/*
 * bpflines-fake WORD...
 *
 * Writes the demo recording to standard output, changed as the words say.
 */
#include "demo.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <string.h>

static char **words;

static bool has(const char *word)
{
	for (char **given = words; *given; given++)
		if (!strcmp(*given, word))
			return true;
	return false;
}

static struct bytes make_recording(const struct fake_program *program)
{
	const struct style style = {
		.swapped = has("swapped"),
		.pipe = has("pipe"),
		.user_only = has("user-only"),
		.no_callchains = has("no-callchains"),
		.unfinished = has("unfinished"),
		.compressed = has("zstd") ? 81 : 0,
		.second_event = has("two-events") ? OTHER_LAYOUT : NO_SECOND_EVENT,
		.blocks.hidden = has("hidden"),
	};
	bool unnamed = has("unnamed") || style.user_only;
	struct recorder recorder;

	recorder_start(&recorder, style);
	if (has("dispatcher"))
		record_symbol(&recorder, 0, true, "bpf_dispatcher_xdp", ENTRY + 0x1000, 4096);
	if (unnamed || has("idle"))
		record_sample(&recorder, 100, unnamed ? MIX + 0x10 : KERNEL_TEXT, NULL);
	else
		record_demo(&recorder, program);
	if (!unnamed && !has("no-block"))
		record_program(&recorder, program);
	if (has("successor")) {
		struct fake_program next = demo_moved(8, 0);

		next.tag = 0xdd;
		next.functions[0].name = "successor";
		next.functions[1].lines[1].number = 112;
		record_change(&recorder, 2000, true, &next);
		record_sample(&recorder, 2001, MIX + 0x10, NULL);
		record_program(&recorder, &next);
	}
	return recorder_finish(&recorder);
}

int main(__attribute__((unused)) int argc, char **argv)
{
	struct fake_program program = demo;
	struct bytes file;

	words = argv + 1;
	program.no_btf = has("no-btf");
	program.type = has("kprobe") ? BPF_PROG_TYPE_KPROBE : 0;
	for (int i = 0; has("no-lines") && i < MAX_FUNCTIONS; i++)
		program.functions[i].lines[0].file = NULL;
	if (has("odd-text"))
		program.functions[1].lines[1] =
			(struct fake_line){ 0x08, "/src/a;b\n.c", 12,
					    "puts(\"\033[2J\\\"); /* caf\xe9, caf\xc3\xa9 */\r" };
	file = has("snapshot") ? make_snapshot(&program, 1, has("swapped")) :
				 make_recording(&program);
	fwrite(file.data, file.size, 1, stdout);
	bytes_free(&file);
	return fflush(stdout) != 0;
}
