#include "asm/lines.h"

#include "asm/llvm.h"
#include "asm/spare.h"
#include "base/error.h"
#include "isa/gfx6/gfx6.h"

/*
 * llvm-mc prints nothing for input that it rejects, and may print two lines for one. So this
 * instruction goes behind each of ours, and splits the output into answers.
 */
#define MARKER_WORD (S_NOP | 0x7a5b)
#define MARKER_TEXT "s_nop 0x7a5b"

#define MAX_CRASHES 100

/* One use of llvm-mc: a question for each line, and what to do with a one-line answer. */
struct pass {
	const char *option;
	const char *marker;
	void (*ask)(FILE *input, struct line *line);
	void (*answer)(struct line *line, const char *text);
};

#define MAX_INSN_SIZE 20

/* As LLVM would write the instruction. */
static struct span bytes_of(const struct line *line, uint8_t bytes[MAX_INSN_SIZE])
{
	const struct chip *chip = line->program->chip;

	memcpy(bytes, line->program->code.data + line->insn->at, line->insn->size);
	if (line->insn->encoding == ENC_SCALED)
		spare_bits_flip(chip, bytes, spare_bits_of(chip, bytes));
	return span_at(bytes, line->insn->size);
}

void lines_add(struct lines *lines, const struct program *program)
{
	for (size_t i = 0; i < program->insns.count; i++)
		vector_push(&lines->list,
			    (struct line){ .program = program, .insn = &program->insns.at[i] });
}

void lines_free(struct lines *lines)
{
	for (size_t i = 0; i < lines->list.count; i++)
		free(lines->list.at[i].text);
	free(lines->list.at);
}

/* Returns how many lines it got through. */
static size_t read_answers(struct line *batch, size_t count, const struct pass *pass, char *output)
{
	const char *answer = NULL;
	size_t done = 0, answers = 0;

	while (output && done < count) {
		char *text = strsep(&output, "\n");

		text += strspn(text, " \t");
		if (!strncmp(text, MARKER_TEXT, strlen(MARKER_TEXT))) {
			if (answers == 1)
				pass->answer(&batch[done], answer);
			answers = 0;
			done++;
		} else if (*text && *text != '.' && *text != ';') {
			answer = text;
			answers++;
		}
	}
	return done;
}

static int run_batch(const struct isa *isa, struct line *batch, size_t count,
		     const struct pass *pass)
{
	CLEANUP(process_free) struct process process = { 0 };
	AUTO_FREE char *input = NULL;
	size_t size;
	FILE *stream = open_memstream(&input, &size);
	int err;

	if (!stream)
		return fail(ENOMEM, "out of memory");
	for (size_t i = 0; i < count; i++) {
		if (batch[i].insn->word != MARKER_WORD)
			pass->ask(stream, &batch[i]);
		fputs(pass->marker, stream);
	}
	if (fclose(stream))
		return fail(ENOMEM, "out of memory");
	err = llvm_mc(isa, (const char *[]){ pass->option, NULL }, span_at(input, size), &process);
	if (!err && read_answers(batch, count, pass, (char *)process.out.data) < count)
		return fail(EIO, "llvm-mc stopped early: %.200s", (const char *)process.err.data);
	return err;
}

/* Some data crashes LLVM when read as code. Halving the batch finds it, and it gets no answer. */
static int run_pass(struct lines *lines, const struct pass *pass)
{
	size_t done = 0, size = lines->list.count, crashes = 0;

	while (done < lines->list.count) {
		int err = run_batch(&lines->isa, lines->list.at + done, size, pass);

		if (err && (err != -EFAULT || ++crashes > MAX_CRASHES))
			return err;
		if (err && size > 1) {
			size /= 2;
			continue;
		}
		done += size;
		size = MIN(err ? SIZE_MAX : size, lines->list.count - done);
	}
	return 0;
}

/* Brackets make llvm-mc take the bytes as one instruction, or drop them together. */
static void ask_for_text(FILE *input, struct line *line)
{
	uint8_t room[MAX_INSN_SIZE];
	struct span bytes = bytes_of(line, room);

	for (size_t i = 0; i < bytes.size; i++)
		fprintf(input, "%c%u", i ? ' ' : '[', bytes.data[i]);
	fputs("]\n", input);
}

static void take_text(struct line *line, const char *text)
{
	size_t length = strcspn(text, ";");

	/* LLVM has understood the first half alone. */
	if (line->insn->encoding == ENC_SCALED && strstr(text, "_ld_scale"))
		return;
	while (length && text[length - 1] == ' ')
		length--;
	line->text = xasprintf("%.*s", (int)length, text);
	line->exact = true;
}

int lines_disassemble(struct lines *lines)
{
	static const struct pass pass = { "--disassemble", "[0x5b 0x7a 0x80 0xbf]\n", ask_for_text,
					  take_text };
	const struct chip *chip = lines->isa.chip;

	for (size_t i = 0; i < lines->list.count; i++) {
		struct line *line = &lines->list.at[i];
		struct gfx6_text own;

		if (line->insn->word == MARKER_WORD) {
			take_text(line, MARKER_TEXT);
		} else if (chip->generation < 8 &&
			   gfx6_print(chip, line->program->code, line->insn, &own)) {
			take_text(line, own.text);
			line->exact = own.exact;
		}
	}
	return chip->generation < 8 ? 0 : run_pass(lines, &pass);
}

static void ask_for_bytes(FILE *input, struct line *line)
{
	if (line->exact)
		fprintf(input, "%s\n", line->text);
}

/* The answer ends in "; encoding: [0x00,0x00,0x80,0xbf]". */
static bool has_encoding(const char *text, struct span bytes)
{
	const char *prefix = "encoding: ";
	char *next = strstr(text, prefix);

	if (!next)
		return false;
	next += strlen(prefix);
	for (size_t i = 0; i < bytes.size; i++) {
		if (*next != (i ? ',' : '[') || strtoul(next + 1, &next, 16) != bytes.data[i])
			return false;
	}
	return *next == ']';
}

static void check_bytes(struct line *line, const char *text)
{
	uint8_t room[MAX_INSN_SIZE];

	line->verdict =
		has_encoding(text, bytes_of(line, room)) ? VERDICT_SAME_BYTES : VERDICT_OTHER_BYTES;
}

int lines_verify(struct lines *lines)
{
	static const struct pass pass = { "--show-encoding", MARKER_TEXT "\n", ask_for_bytes,
					  check_bytes };
	int err = run_pass(lines, &pass);

	for (size_t i = 0; i < lines->list.count && !err; i++)
		lines->list.at[i].exact = lines->list.at[i].verdict == VERDICT_SAME_BYTES;
	return err;
}
