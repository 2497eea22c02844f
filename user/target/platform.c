#include "target/platform.h"

#include <string.h>
#include <sys/utsname.h>

#include "arch/abi.h"
#include "base/error.h"
#include "base/text_file.h"

/* gVisor's later releases end in -gvisor, and all of its releases give the same build date. */
int platform__check_sandbox(struct execprof_error *error)
{
	char version[256] = "";

	text_file__first_line("/proc/version", version, sizeof(version));
	if (!strstr(version, "-gvisor") && !strstr(version, "#1 SMP Sun Jan 10 15:06:54 PST 2016"))
		return 0;
	return error__set(
		error,
		"this is a gVisor sandbox, which has no uprobes, and hides its processes from those of the host; run the program under another runtime, such as runc, or in a virtual machine");
}

/* An emulator answers uname for us. The file, from Linux 6.1, has the kernel's own word. */
int platform__check_processor(struct execprof_error *error)
{
	struct utsname system;

	uname(&system);
	text_file__first_line("/proc/sys/kernel/arch", system.machine, sizeof(system.machine));
	if (!strcmp(system.machine, ARCH_UNAME))
		return 0;
	return error__set(error,
			  "this host's processor is %s, and only " ARCH_NAME
			  " can be traced; report and diff work anywhere",
			  system.machine);
}
