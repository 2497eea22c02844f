#include "base/machine.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/error.h"

__asm__(".pushsection .text\n"
	".globl sample_emulated, sample_stepped, sample_return, sample_python, sample_handler\n"
	"sample_emulated: push %rbp; pop %rbp; ret\n"
	"sample_stepped: xor %eax, %eax; ret\n"
	"sample_return: push %rbp; pop %rbp; ret\n"
	"sample_python: lea sample_frame(%rip), %rdi\n"
	"sample_handler: push %rbp; pop %rbp; ret\n"
	".popsection\n"
	/* With a layout of zeros, this is a frame whose code is not a function's. */
	".pushsection .data; .balign 8\n"
	"sample_frame: .quad sample_code\n"
	"sample_code: .quad 0\n"
	".popsection");

void machine__copy(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* Its releases end in -gvisor, and all of them, the early ones too, give one date for their build.
 */
int machine__check_sandbox(struct execprof_error *error)
{
	FILE *file = fopen("/proc/version", "re");
	char version[256];

	if (!file || !fgets(version, sizeof(version), file))
		version[0] = '\0';
	if (file)
		fclose(file);
	if (!strstr(version, "-gvisor") && !strstr(version, "#1 SMP Sun Jan 10 15:06:54 PST 2016"))
		return 0;
	return error__set(
		error,
		"this is a gVisor sandbox, which has no uprobes, and hides its processes from those of the host; run the program under another runtime, such as runc, or in a virtual machine");
}

/* An emulator answers uname for us. The file, from Linux 6.1, has the kernel's own word. */
int machine__check(struct execprof_error *error)
{
	FILE *file = fopen("/proc/sys/kernel/arch", "re");
	struct utsname system;

	if (!file || !fgets(system.machine, sizeof(system.machine), file))
		uname(&system);
	if (file)
		fclose(file);
	system.machine[strcspn(system.machine, "\n")] = '\0';
	if (!strcmp(system.machine, "x86_64"))
		return 0;
	return error__set(error,
			  "this host's processor is %s, and only " MACHINE_NAME
			  " can be traced; report and diff work anywhere",
			  system.machine);
}
