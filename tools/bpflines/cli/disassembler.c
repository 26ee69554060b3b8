#include "disassembler.h"
#include "output.h"

#include <capstone.h>
#include <dlfcn.h>
#include <string.h>

/*
 * The library is loaded here and not at start, since relocating its tables would cost every other
 * command more time and memory than a small recording does.
 */
#define QUOTE(text) #text
#define SONAME(version) "libcapstone.so." QUOTE(version)

struct disassembler {
	void *library;
	__typeof__(cs_open) *open;
	__typeof__(cs_option) *option;
	__typeof__(cs_disasm) *disasm;
	__typeof__(cs_free) *free;
	__typeof__(cs_close) *close;
	csh handle;
};

static const struct machine {
	const char *name;
	cs_arch arch;
	cs_mode mode;
} machines[] = {
	{ "x86_64", CS_ARCH_X86, CS_MODE_64 },
	{ "aarch64", CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN },
	{ "ppc64le", CS_ARCH_PPC, CS_MODE_64 },
	{ "s390x", CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN },
};

static bool load_library(struct disassembler *d)
{
	d->library = dlopen(SONAME(CS_API_MAJOR), RTLD_NOW);
	if (!d->library)
		return false;
	d->open = dlsym(d->library, "cs_open");
	d->option = dlsym(d->library, "cs_option");
	d->disasm = dlsym(d->library, "cs_disasm");
	d->free = dlsym(d->library, "cs_free");
	d->close = dlsym(d->library, "cs_close");
	return d->open && d->option && d->disasm && d->free && d->close;
}

static int start(struct disassembler *d, const char *arch)
{
	const struct machine *machine = machines;

	while (strcasecmp(machine->name, arch) != 0)
		if (++machine == machines + ARRAY_SIZE(machines))
			return fail(
				"--asm reads the code of x86_64, aarch64, ppc64le and s390x, not of '%s'",
				arch);
	if (!load_library(d))
		return fail("--asm needs Capstone (Debian's package is libcapstone%d): %s",
			    CS_API_MAJOR, dlerror());
	if (d->open(machine->arch, machine->mode, &d->handle) != CS_ERR_OK)
		return fail("this build of Capstone cannot read the code of %s", arch);
	d->option(d->handle, CS_OPT_SKIPDATA, CS_OPT_ON);
	/* As perf annotate and bpftool print it. */
	if (machine->arch == CS_ARCH_X86)
		d->option(d->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	return EXIT_SUCCESS;
}

struct disassembler *disassembler_open(const char *arch)
{
	struct disassembler *disassembler = need(calloc(1, sizeof(*disassembler)));

	if (!start(disassembler, arch))
		return disassembler;
	disassembler_close(disassembler);
	return NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (disassembler->handle)
		disassembler->close(&disassembler->handle);
	if (disassembler->library)
		dlclose(disassembler->library);
	free(disassembler);
}

char *disassemble(struct disassembler *disassembler, const uint8_t *code, size_t *size,
		  uint64_t address)
{
	cs_insn *insn;
	char *text;

	if (!disassembler->disasm(disassembler->handle, code, *size, address, 1, &insn)) {
		*size = 1;
		return text_format("%-7s 0x%02x", ".byte", code[0]);
	}
	*size = insn->size;
	text = text_format("%-7s %s", insn->mnemonic, insn->op_str);
	disassembler->free(insn, 1);
	return text;
}
