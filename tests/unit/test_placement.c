/* Where probes go, on machine code that is part of this program. */
#include "unit.h"

#include <fcntl.h>

#include "arch/x86/insn.h"

extern const char __executable_start[]; /* NOLINT(*-reserved-identifier,cert-dcl*): the linker's */

#define CODE(name, body)                                                                           \
	extern const char(name)[] __attribute__((visibility("hidden")));                           \
	__asm__(".pushsection .text\n" #name ": .cfi_startproc\n" body                             \
		"\n.cfi_endproc\n.popsection")

CODE(leaf, "endbr64; push %rbx; pop %rbx; ret");
CODE(straight, "endbr64; lea 1(%rdi), %rax; ret");
CODE(locals_first, "sub $24, %rsp; jmp 1f; 1: add $24, %rsp; ret");
CODE(loop_first, "xor %eax, %eax; 1: dec %edi; jnz 1b; ret");
CODE(long_nop_first, ".byte 0x0f, 0x1f, 0x44, 0, 0; vzeroupper; lock incl (%rdi); inc %eax; ret");
CODE(shuffles_arguments, "cmp %esi, %edi; mov %rdx, %rcx; jz 1f; 1: ret");
CODE(calls_leaf, "push %rax; call leaf; pop %rdx; ret");
CODE(calls_unknown,
     "sub $8, %rsp; call *%rdi; add $8, %rsp; test %eax, %eax; jz 1f; ret; 1: jmp *%rsi");
CODE(calls_itself, "push %rax; call calls_itself; pop %rdx; ret");
CODE(like_setjmp, "push %rbp; mov %rsp, %rbp; mov 8(%rbp), %rax; pop %rbp; ret");
CODE(like_vfork, "pop %rdi; push %rdi; ret");
CODE(like_a_fiber, "push %rbx; mov (%rdi), %rsp; pop %rbx; ret");
CODE(deep_frame, "push %rbx; .rept 256; sub $0xffffff, %rsp; .endr; mov 256(%rsp), %rax; ret");
CODE(hot_part, "push %rbx; call *%rdi; jz cold_part; pop %rbx; ret");
CODE(cold_part, "pop %rbx; ret");
CODE(has_switch, "call *%rdi; movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax; ret");
CODE(jumps_into_an_instruction, "jmp 1f + 1; 1: mov $0xc3, %eax; ret");
CODE(frame_in_register, "mov %r15, 0x38(%rbx); mov %rbx, %r12; xor %ebx, %ebx; jz 1f; 1: ret");
CODE(frame_on_stack,
     "mov 16(%rsp), %rax; mov %r10, 0x38(%rax); mov (%rsi), %rax; sub $8, %rsp; jz 1f; 1: ret");
CODE(frame_overwritten,
     "mov 16(%rsp), %rax; mov %r10, 0x38(%rax); movl $0, 20(%rsp); mov $0, %al; jz 1f; 1: ret");
CODE(field_in_register, "mov %r10, %rbx; mov %rax, (%r11); mov %rbx, (%r12); jz 1f; 1: ret");
CODE(frame_spilled,
     "mov %r12, %rdx; xor %r12d, %r12d; mov %rdx, 8(%rsp); mov %r10, 0x38(%rdx); jz 1f; 1: ret");
CODE(stores_a_slot, "mov 8(%rsp), %rcx; mov %rcx, 0x38(%rbx); jz 1f; 1: ret");
CODE(stores_that_slot, "sub $8, %rsp; mov 16(%rsp), %rax; mov %rax, (%rdx); jz 1f; 1: ret");
CODE(stores_a_changed_slot, "incq 8(%rsp); mov 8(%rsp), %rax; mov %rax, (%rdx); jz 1f; 1: ret");
CODE(follows_chains,
     "mov 0x20(%rbx), %rax; xor %eax, %eax; mov 0x28(%rax), %rax; jz 1f; ret;"
     "1: mov 0x20(%r12), %r8; lea 1(%r8), %rcx; mov 0x28(%r8), %rsi; call leaf; ret");
CODE(no_store, "mov %r10, 0x38(%rsp); jz 1f; mov %r10, 0x38(%rbx); 1: ret");
CODE(argument_moved, "endbr64; mov %rdi, %r15; mov %rsi, %rdi; push %rbx; ret");

CODE(branches_before_store, "mov (%r13), %rax; test %al, %al; jz 1f; mov %r15, 0x38(%rbx); 1: ret");
CODE(handler, "mov %r15, 0x38(%r12); jz 1f; 1: ret");
CODE(has_a_copy, "lea handler(%rip), %rcx; cmp %rcx, %rax; jne 1f;"
		 "mov %r15, 0x38(%r12); jz 1f; 1: jmp *%rax");
CODE(jumps_to_it, "lea handler(%rip), %rcx; cmp %rcx, %rax; je handler; jmp *%rax");
CODE(accesses, "movq $0, 0x28(%rbx); mov 0x28(%rbx), %rdi; movups %xmm0, 0x20(%r12);"
	       "cmpq $0, 0x28(%rbx); ret");

/* With and without an immediate, in each opcode map and each form of address. */
CODE(unusual_vectors,
     "push %rbx; vpternlogd $1, 64(%rax,%rbx,4), %zmm1, %zmm2; kmovd %k1, %eax;"
     "vpdpbusd 0x12345(%rip), %zmm3, %zmm4{%k1}; vpshufd $3, 0x1001(,%rcx,8), %zmm30;"
     "vcmpltps (%r13){1to16}, %zmm0, %k2; kshiftrw $8, %k1, %k2; vzeroupper;"
     ".byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0xc1; call *%rdi; pop %rbx; ret");
CODE(dispatches, "push %rbx; mov %rsi, %r8; call *0x20(%rax); mov (%rax,%rcx,8), %r9;"
		 "mov %rbx, %rdi; call *%r9; call leaf; pop %rbx; ret");

CODE(approached, "jz 2f; jl 1f; call leaf; mov %eax, %ecx; 1: mov %rbx, %rdi; call *8(%rax); ret;"
		 "2: xor %ecx, %ecx; jmp 1b");
CODE(in_a_switch, "jmp *%rax; .p2align 4; mov %rbx, %rdi; call *8(%rax); ret");
CODE(in_a_checked_switch, "ja 1f; jmp *%rax; .p2align 4; mov %rbx, %rdi; call *8(%rax); 1: ret");

/* The entry points of CUDA's driver in releases 595, 575 and 570, and two that only look alike. */
CODE(forwards, "test %edi, %edi; jz 2f; push %rbp; push 16(%rsp); call *%rsi; add $8, %rsp;"
	       "test %eax, %eax; jnz 1f; pop %rbp; ret; 1: call leaf; pop %rbp; ret; 2: ret");
CODE(forwards_and_joins, "push %rbx; call *%rsi; mov %eax, %ebx; test %eax, %eax; jz 1f;"
			 "call leaf; 1: mov %ebx, %eax; pop %rbx; ret");
CODE(forwards_by_jump, "test %edi, %edi; jz 1f; jmp *2f(%rip); 1: ret;"
		       ".pushsection .data; .p2align 3; 2: .quad cold_part; .popsection");
CODE(works_on, "push %rbx; call *%rsi; test %eax, %eax; jnz 1f; call leaf; 1: pop %rbx; ret");
CODE(retries, "push %rbx; 1: call *%rsi; test %eax, %eax; jnz 1b; pop %rbx; ret");

static struct binary *binary;
static struct decoder *decoder;
static struct body body;

static uint64_t address_of(const char *code)
{
	return (uintptr_t)code - (uintptr_t)__executable_start +
	       binary__segment(binary, PT_LOAD)->p_vaddr;
}

static int set_up(void **state)
{
	binary = binary__open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self");
	decoder = binary ? decoder__new(binary) : NULL;
	return !decoder;
}

static int tear_down(void **state)
{
	body__free(&body);
	decoder__free(decoder);
	binary__put(binary);
	return 0;
}

static const char *analyse(const char *code, enum body_returns returns)
{
	body__free(&body);
	return body__analyse(&body, decoder, address_of(code), 0, returns, PLACE_ANYHOW);
}

static void an_entry_comes_before_the_arguments_change(void **state)
{
	const uint64_t start = address_of(shuffles_arguments);
	struct site site;

	assert_true(place__entry(decoder, start, UINT64_MAX, PLACE_WITH_STACK, &site));
	assert_int_equal(site.address, start + 5);
	assert_true(place__entry(decoder, start, UINT64_MAX, PLACE_WITH_ARGUMENTS, &site));
	assert_int_equal(site.address, start);
}

static void entries_and_exits(void **state)
{
	static const struct {
		const char *code;
		int entry;
		enum hit_kind hit_kind;
		int exits; /* 0 for a uretprobe */
	} cases[] = {
		{ leaf, 4, HIT_EMULATED, 0 },		{ straight, 0, HIT_STEPPED, 0 },
		{ locals_first, 0, HIT_STEPPED, 0 },	{ loop_first, 0, HIT_STEPPED, 0 },
		{ long_nop_first, 11, HIT_STEPPED, 0 }, { calls_leaf, 0, HIT_EMULATED, 0 },
		{ calls_unknown, 0, HIT_STEPPED, 2 },	{ calls_itself, 0, HIT_EMULATED, 1 },
		{ like_setjmp, 0, HIT_EMULATED, 1 },	{ like_vfork, 1, HIT_EMULATED, 1 },
		{ like_a_fiber, 0, HIT_EMULATED, 1 },	{ hot_part, 0, HIT_EMULATED, 2 },
		{ has_switch, 0, HIT_STEPPED, 1 },	{ unusual_vectors, 0, HIT_EMULATED, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(analyse(cases[i].code, BODY_RETURN_IF_SAFE));
		assert_int_equal(body.entry.address - address_of(cases[i].code), cases[i].entry);
		assert_int_equal(body.entry.hit_kind, cases[i].hit_kind);
		assert_int_equal(body.exits.count, cases[i].exits);
		assert_int_equal(body.use_uretprobe, !cases[i].exits);
		assert_true(!body.use_uretprobe || !body.entry.stack_growth);
	}
}

static void without_a_uretprobe_the_entry_may_follow_the_locals(void **state)
{
	assert_null(analyse(locals_first, BODY_RETURN_NEVER));
	assert_false(body.use_uretprobe);
	assert_int_equal(body.entry.hit_kind, HIT_EMULATED);
	assert_int_equal(body.entry.stack_growth, 24);
}

static void a_forwarded_call_ends_where_its_status_is_tested(void **state)
{
	static const struct {
		const char *code;
		size_t exits;
		enum hit_kind hit_kind; /* of the last */
		int stack_growth;
	} cases[] = {
		{ forwards, 2, HIT_EMULATED, 8 },	 { forwards_and_joins, 1, HIT_EMULATED, 8 },
		{ forwards_by_jump, 2, HIT_STEPPED, 0 }, { works_on, 1, HIT_STEPPED, 0 },
		{ retries, 1, HIT_STEPPED, 0 },		 { leaf, 1, HIT_STEPPED, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct site *last;

		assert_null(analyse(cases[i].code, BODY_RETURN_FORWARDED));
		assert_false(body.use_uretprobe);
		assert_int_equal(body.exits.count, cases[i].exits);
		last = &body.exits.items[body.exits.count - 1];
		assert_int_equal(last->hit_kind, cases[i].hit_kind);
		assert_int_equal(last->stack_growth, cases[i].stack_growth);
		array__for_each(exit, &body.exits)
			assert_false(exit->tail_call);
	}
}

static void code_that_does_not_decode_cleanly_is_refused(void **state)
{
	assert_non_null(analyse(jumps_into_an_instruction, BODY_RETURN_FORWARDED));
	assert_non_null(analyse(leaf + 1, BODY_RETURN_FORWARDED));
	assert_non_null(analyse((const char *)&body, BODY_RETURN_FORWARDED));
}

static void a_value_is_followed_to_the_probe(void **state)
{
	const int r15 = 0, r12 = 3;
	const struct field_store store =
		place__find_store(decoder, address_of(frame_on_stack), 0x38);
	struct site site;

	assert_true(place__after_store(decoder, address_of(frame_in_register), store, &site));
	assert_true(site.hit_kind == HIT_EMULATED && site.reg == r12 && !site.on_stack);
	assert_true(place__after_store(decoder, address_of(frame_on_stack), store, &site));
	assert_true(site.hit_kind == HIT_EMULATED && site.on_stack && site.offset == 24);
	assert_true(place__after_store(decoder, address_of(frame_overwritten), store, &site));
	assert_true(site.hit_kind == HIT_STEPPED && site.on_stack && site.offset == 16);
	assert_true(place__after_store(decoder, address_of(field_in_register), store, &site));
	assert_true(site.hit_kind == HIT_EMULATED && site.reg == r12 && site.addend == -0x38);
	assert_true(place__after_store(decoder, address_of(frame_spilled), store, &site));
	assert_true(site.hit_kind == HIT_EMULATED && site.on_stack && site.offset == 8);
	assert_false(place__after_store(decoder, address_of(no_store), store, &site));
	assert_true(place__with_register(decoder, address_of(argument_moved), X86_RDI, &site));
	assert_true(site.hit_kind == HIT_EMULATED && site.reg == r15);
}

static void the_structure_is_found_without_its_store(void **state)
{
	const int rbx = 5;
	const struct field_store store =
		place__find_store(decoder, address_of(frame_in_register), 0x38);
	struct site site;

	assert_false(place__after_store(decoder, address_of(branches_before_store), store, &site));
	assert_true(
		place__with_structure(decoder, address_of(branches_before_store), store, &site));
	assert_true(site.hit_kind == HIT_EMULATED && site.reg == rbx);
}

static void note_copy(uint64_t function, uint64_t copy, void *entries)
{
	uint64_t *next = entries;

	while (*next)
		next++;
	*next = copy;
}

static void copies_of_a_handler_are_found(void **state)
{
	const uint64_t wanted = address_of(handler);
	uint64_t entries[8] = { 0 };

	flow__for_each_copy(decoder, &wanted, 1, note_copy, entries);
	assert_int_equal(entries[0], address_of(has_a_copy) + 12);
	assert_int_equal(entries[1], wanted);
}

static void a_watchpoints_instruction_is_a_store_or_not(void **state)
{
	const bool stores[] = { true, false, true, false };
	struct insn insn = { .next = address_of(accesses) };

	for (size_t i = 0; i < ARRAY_SIZE(stores); i++) {
		assert_true(x86__decode(decoder, insn.next, &insn));
		assert_int_equal(flow__follows_store(decoder, insn.next), stores[i]);
	}
}

static void a_store_is_known_by_its_source_on_the_stack(void **state)
{
	const struct field_store store =
		place__find_store(decoder, address_of(stores_a_slot), 0x38);
	struct site site;

	assert_true(place__after_store(decoder, address_of(stores_that_slot), store, &site));
	assert_int_equal(site.addend, -0x38);
	assert_false(place__after_store(decoder, address_of(stores_a_changed_slot), store, &site));
}

static void note_register(uint64_t address, int reg, void *registers)
{
	*(int *)registers |= 1 << reg;
}

static void chains_and_calls_are_found_behind_branches(void **state)
{
	const uint64_t start = address_of(follows_chains);
	const int r12 = 3;
	int registers = 0;

	flow__for_each_chain(decoder, start, (const int[]){ 0x20, 0x28 }, 2, note_register,
			     &registers);
	assert_int_equal(registers, 1 << r12);
	assert_true(flow__reaches_call(decoder, start, address_of(leaf)));
	assert_false(flow__reaches_call(decoder, start, address_of(straight)));
	assert_int_equal(flow__first_branch(decoder, start), start + 10);
}

/* The processor is the judge: setcc tests the same sixteen conditions as jcc. */
static void conditions_agree_with_the_processor(void **state)
{
	for (uint64_t round = 0, seed = 2; round < 2000; round++) {
		const int8_t a = (int8_t)random_next(&seed),
			     b = (int8_t)(round % 8 ? random_next(&seed) : (uint64_t)a);
		uint8_t taken[16] = { 0 };
		uint64_t flags;

		__asm__("cmp %3, %2\n"
			".set condition, 0\n"
			".irp cc, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g\n"
			"set\\cc condition(%1)\n"
			".set condition, condition + 1\n"
			".endr\n"
			"pushf; pop %0"
			: "=r"(flags)
			: "r"(taken), "q"(a), "q"(b)
			: "cc", "memory");
		for (int condition = 0; condition < 16; condition++)
			assert_int_equal(condition__holds(condition, flags), taken[condition]);
	}
}

static void a_frame_may_be_deeper_than_32_bits(void **state)
{
	assert_null(analyse(deep_frame, BODY_RETURN_IF_SAFE));
	assert_true(body.use_uretprobe);
}

static void indirect_calls_say_where_they_lead(void **state)
{
	struct indirect_calls calls = { 0 };

	assert_null(indirect_calls__find(&calls, decoder, address_of(dispatches), 0));
	assert_int_equal(calls.count, 2);
	assert_true(calls.items[0].table_offset == 0x20 && calls.items[0].arguments & 1U << 5);
	assert_true(calls.items[1].from_array && !(calls.items[1].arguments & 1U << 5));
	array__free(&calls);
}

static void every_way_to_a_call_has_one_probe(void **state)
{
	struct indirect_calls calls = { 0 };
	const struct site *ways;

	assert_null(indirect_calls__find(&calls, decoder, address_of(approached), 0));
	assert_null(indirect_calls__find(&calls, decoder, address_of(in_a_switch), 0));
	assert_null(indirect_calls__find(&calls, decoder, address_of(in_a_checked_switch), 0));
	ways = calls.items[0].approaches;
	assert_int_equal(calls.items[0].approach_count, 3);
	assert_true(ways[0].address == address_of(approached) + 2 && ways[0].condition == 0xc);
	assert_true(ways[1].hit_kind == HIT_EMULATED && ways[1].condition == CONDITION_ALWAYS);
	assert_true(ways[2].address == address_of(approached) + 9 &&
		    ways[2].hit_kind == HIT_STEPPED);
	assert_int_equal(calls.items[1].approach_count, 1);
	assert_int_equal(calls.items[1].approaches[0].address, calls.items[1].address);
	assert_int_equal(calls.items[2].approach_count, 1);
	assert_int_equal(calls.items[2].approaches[0].address, address_of(in_a_checked_switch));
	array__free(&calls);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_may_be_deeper_than_32_bits),
		cmocka_unit_test(entries_and_exits),
		cmocka_unit_test(an_entry_comes_before_the_arguments_change),
		cmocka_unit_test(without_a_uretprobe_the_entry_may_follow_the_locals),
		cmocka_unit_test(a_forwarded_call_ends_where_its_status_is_tested),
		cmocka_unit_test(code_that_does_not_decode_cleanly_is_refused),
		cmocka_unit_test(a_value_is_followed_to_the_probe),
		cmocka_unit_test(the_structure_is_found_without_its_store),
		cmocka_unit_test(copies_of_a_handler_are_found),
		cmocka_unit_test(a_watchpoints_instruction_is_a_store_or_not),
		cmocka_unit_test(a_store_is_known_by_its_source_on_the_stack),
		cmocka_unit_test(chains_and_calls_are_found_behind_branches),
		cmocka_unit_test(indirect_calls_say_where_they_lead),
		cmocka_unit_test(every_way_to_a_call_has_one_probe),
		cmocka_unit_test(conditions_agree_with_the_processor),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
