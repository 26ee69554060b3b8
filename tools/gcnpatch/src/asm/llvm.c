#include "asm/llvm.h"

#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

/* Debian installs each release as llvm-mc-NN, and the plain name is often the oldest. */
static void find_newer(const char *folder, int length, char **best)
{
	AUTO_FREE char *pattern = xasprintf("%.*s/llvm-mc-[1-9][0-9]", length, folder);
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		if (access(path, X_OK) || (*best && strcmp(basename(path), basename(*best)) <= 0))
			continue;
		free(*best);
		*best = xasprintf("%s", path);
	}
	globfree(&found);
}

static char *find_program(void)
{
	const char *chosen = getenv("GCNPATCH_LLVM_MC"), *path = getenv("PATH");
	char *best = NULL;

	if (chosen && *chosen)
		return xasprintf("%s", chosen);
	while (path && *path) {
		size_t length = strcspn(path, ":");

		find_newer(path, length, &best);
		path += length + (path[length] == ':');
	}
	return best ? best : xasprintf("llvm-mc");
}

int llvm_mc(const struct isa *isa, const char *const *options, struct span input,
	    struct process *process)
{
	AUTO_FREE char *program = find_program();
	AUTO_FREE char *chip = xasprintf("-mcpu=%s", isa->chip->name);
	const char *argv[12] = { program, "-triple=amdgcn-amd-amdhsa", chip,
				 "--disable-symbolication" };
	/* It never ends on some input, such as .p2align behind a lone .byte. */
	unsigned int seconds = 15 + input.size / 100000;
	size_t count = 4;
	int err;

	if (isa->chip->generation >= 10 && !isa->wave32 && !isa->chip->gfx125)
		argv[count++] = "-mattr=-wavefrontsize32,+wavefrontsize64";
	while (*options && count + 1 < ARRAY_SIZE(argv))
		argv[count++] = *options++;
	err = process_run(argv, input, seconds, process);
	if (err == -ENOENT)
		return fail(
			ENOTSUP,
			"%s is missing: install LLVM (Debian's package llvm), or name its llvm-mc in GCNPATCH_LLVM_MC",
			program);
	if (err)
		return err;
	if (strstr((const char *)process->err.data, "is not a recognized processor"))
		return fail(ENOTSUP, "%s does not know %s: install a newer LLVM", program,
			    isa->chip->name);
	if (WIFSIGNALED(process->status) && WTERMSIG(process->status) == SIGKILL)
		return fail(EIO, "%s was killed: it gets %u seconds for this input", program,
			    seconds);
	if (WIFSIGNALED(process->status))
		return fail(EFAULT, "%s died: %s", program, strsignal(WTERMSIG(process->status)));
	if (process->status && !process->out.size && !process->err.size)
		return fail(EIO, "%s failed without a message", program);
	return 0;
}
