/* Emulating machine code that is part of this program, against running it. */
#include "unit.h"

#include <fcntl.h>

#include "arch/callees.h"

extern const char __executable_start[]; /* NOLINT(*-reserved-identifier,cert-dcl*): the linker's */

#define CODE(name, body)                                                                           \
	extern uint64_t(name)(uint64_t) __attribute__((visibility("hidden")));                     \
	__asm__(".pushsection .text\n" #name ": .cfi_startproc\n" body                             \
		"\n.cfi_endproc\n.popsection")

/* Each of the first three takes a pointer to two words. */
CODE(switches, "movzbl (%rdi), %eax; and $7, %eax; cmp $2, %eax; ja 4f\n"
	       "lea 5f(%rip), %rcx; movslq (%rcx,%rax,4), %rax; add %rcx, %rax; notrack jmp *%rax\n"
	       "1: mov $10, %eax; ret\n"
	       "2: movsbl 9(%rdi), %eax; cltq; ret\n"
	       "3: mov (%rdi), %rax; mov 8(%rdi), %ax; ret\n"
	       "4: xor %eax, %eax; ret\n"
	       ".pushsection .rodata; 5: .long 1b - 5b, 2b - 5b, 3b - 5b; .popsection");
CODE(compares, "mov (%rdi), %ecx; mov 8(%rdi), %edx; xor %eax, %eax; mov $1, %esi\n"
	       "cmp %edx, %ecx; cmovl %esi, %eax; jbe 1f; add $2, %eax\n"
	       "1: add %dl, %cl; jno 2f; lea 4(%rax), %eax\n"
	       "2: jnc 3f; lea 8(%rax), %eax\n"
	       "3: test %rcx, 8(%rdi); jz 4f; sub $16, %rax\n"
	       "4: ret");
CODE(calls, "endbr64; push %rbx; mov %rdi, %rbx; call switches; mov %rbx, %rdi; mov %rax, %rbx\n"
	    "call compares; add %rbx, %rax; pop %rbx; ret");
CODE(spins, "1: jmp 1b");
CODE(writes, "movb $1, (%rdi); ret");
CODE(reads_beyond, "mov 9(%rdi), %rax; ret");
CODE(overflows, "1: push %rax; jmp 1b");
CODE(calls_the_kernel, "syscall; ret");

static struct binary *binary;
static uint64_t words[2];
static uint8_t used[sizeof(words)];

static bool emulate(uintptr_t function, uint64_t *result)
{
	const struct emulated_object object = { (const uint8_t *)words, sizeof(words), used };
	const uint64_t address = function - (uintptr_t)__executable_start +
				 binary__segment(binary, PT_LOAD)->p_vaddr;

	return function__emulate(binary, address, EMULATED_OBJECT, &object, result);
}

static void results_are_the_processors(void **state)
{
	uint64_t seed = 1, result;

	for (int trial = 0; trial < 300; trial++) {
		words[0] = random_next(&seed);
		words[1] = trial % 8 ? random_next(&seed) : words[0];
		assert_true(emulate((uintptr_t)calls, &result));
		assert_int_equal(result, calls((uintptr_t)words));
	}
	assert_true(used[0] && used[15]);
}

static void all_else_is_refused(void **state)
{
	uint64_t result;

	assert_false(emulate((uintptr_t)spins, &result));
	assert_false(emulate((uintptr_t)writes, &result));
	assert_false(emulate((uintptr_t)reads_beyond, &result));
	assert_false(emulate((uintptr_t)overflows, &result));
	assert_false(emulate((uintptr_t)calls_the_kernel, &result));
}

/* Most of these addresses are in the middle of an instruction. */
static void any_bytes_leave_the_object_alone(void **state)
{
	uint64_t result;

	words[0] = words[1] = 3;
	for (uintptr_t offset = 0; offset < 1000; offset++)
		emulate((uintptr_t)function__emulate - offset, &result);
	assert_true(words[0] == 3 && words[1] == 3);
}

static int set_up(void **state)
{
	binary = binary__open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self");
	return !binary;
}

static int tear_down(void **state)
{
	binary__put(binary);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(results_are_the_processors),
		cmocka_unit_test(all_else_is_refused),
		cmocka_unit_test(any_bytes_leave_the_object_alone),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
