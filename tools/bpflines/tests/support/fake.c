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

/* The VALUE of a word NAME=VALUE, given "NAME=". */
static const char *value_of(const char *name)
{
	for (char **given = words; *given; given++)
		if (!strncmp(*given, name, strlen(name)))
			return *given + strlen(name);
	return NULL;
}

/*
 * 200 samples in a helper that line 23 calls, 5 in mix where line 12 is in the chain twice, and 7
 * in a kernel function that a trampoline calls.
 */
static void record_calls(struct recorder *recorder)
{
	const uint64_t trampoline = ENTRY + 0x2000;
	const uint64_t helper[] = { ENTRY + 0x38, trampoline + 8, KERNEL_TEXT + 0x110, 0 };
	const uint64_t twice[] = { KERNEL_TEXT + 0x310, MIX + 0x11, ENTRY + 0x30, 0 };

	recorder->event = 0;
	record_symbol(recorder, 5, true, "bpf_trampoline_1", trampoline, 64);
	for (int i = 0; i < 200; i++)
		record_sample(recorder, 500, KERNEL_TEXT + 0x310, helper);
	for (int i = 0; i < 5; i++)
		record_sample(recorder, 500, MIX + 0x10, twice);
	for (int i = 0; i < 7; i++)
		record_sample(recorder, 500, KERNEL_TEXT + 0x310, helper + 1);
}

static struct bytes make_recording(const struct fake_program *program)
{
	const struct style style = {
		.swapped = has("swapped"),
		.pipe = has("pipe"),
		.user_only = has("user-only"),
		.no_callchains = has("no-callchains"),
		.arch = value_of("arch="),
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
	if (unnamed || has("idle")) {
		record_sample(&recorder, 100, unnamed ? MIX + 0x10 : KERNEL_TEXT, NULL);
	} else if (has("later")) {
		/* In later files of a run it is perf who names the entry function, by another tag.
		 */
		record_change(&recorder, 0, true, program);
		record_sample(&recorder, 100, ENTRY, NULL);
	} else {
		record_demo(&recorder, program);
	}
	if (has("calls"))
		record_calls(&recorder);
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

static void change_lines(struct fake_function *function)
{
	for (struct fake_line *line = function->lines; line->file; line++) {
		if (has("no-text"))
			line->text = "";
		if (has("twins") && (line->number == 21 || line->number == 23))
			line->text = "\thash = mix(length);";
		if (has("edited") && line->number == 10)
			line->text = "static int mix(long length)";
		if (has("edited") && line->number)
			line->number += 2;
	}
	if (has("no-lines"))
		function->lines[0].file = NULL;
}

/* code=HEX is the start of mix. */
static void put_code(struct bytes *code, const char *hex)
{
	for (unsigned int byte; hex && sscanf(hex, "%2x", &byte) == 1; hex += 2)
		put_number(code, byte, 1);
}

int main(__attribute__((unused)) int argc, char **argv)
{
	struct fake_program program = demo;
	struct bytes file;

	words = argv + 1;
	program.no_btf = has("no-btf");
	program.type = has("kprobe") ? BPF_PROG_TYPE_KPROBE : 0;
	if (has("edited"))
		program.tag = 0xee;
	for (int i = 0; i < MAX_FUNCTIONS; i++)
		change_lines(&program.functions[i]);
	put_code(&program.functions[1].code, value_of("code="));
	if (has("markup"))
		program.functions[1].lines[1].text = "</title><script>a && b ]]> \xef\xbf\xbf";
	if (has("odd-text"))
		program.functions[1].lines[1] =
			(struct fake_line){ 0x08, "/src/a;b\n.c", 12,
					    "puts(\"\033[2J\\\"); /* caf\xe9, caf\xc3\xa9 */\r" };
	file = has("snapshot") ? make_snapshot(&program, 1, has("swapped")) :
				 make_recording(&program);
	fwrite(file.data, file.size, 1, stdout);
	bytes_free(&program.functions[1].code);
	bytes_free(&file);
	return fflush(stdout) != 0;
}
