/* Machine code, through decoding, following and the placing of probes. */
#include "fake_elf.h"

#include <string.h>
#include <sys/param.h>

#include "arch/x86/insn.h"
#include "pytrace/py_probes.h"

#define INSN_BYTES_MAX 15
#define FUNCTIONS 4
#define PIECES_MAX 24
#define PIECE_REPEATED 0xd8 /* from this choice on: one of the first eight, many times */
#define PIECE_RAW 0xe0	    /* and from this, any bytes */
#define FIELD 0x38	    /* where 3.13's frames have their instruction */

enum operand {
	NOTHING,
	ANY_BYTE,
	SOME_SIZE, /* of 32 bits */
	NEARBY,	   /* a distance of one byte */
	FUNCTION,  /* the distance to one, of 32 bits */
	IMPORT,	   /* and to the pointer that the loader sets */
};

static const struct piece {
	const char *bytes;
	enum operand operand;
} pieces[] = {
	{ "\xc3" },			    /* ret */
	{ "\xf3\x0f\x1e\xfa" },		    /* endbr64 */
	{ "\x53" },			    /* push %rbx */
	{ "\x5b" },			    /* pop %rbx */
	{ "\x55\x48\x89\xe5" },		    /* push %rbp; mov %rsp, %rbp */
	{ "\x48\x89\xec" },		    /* mov %rbp, %rsp */
	{ "\x48\x81\xec", SOME_SIZE },	    /* sub $n, %rsp */
	{ "\x48\x81\xc4", SOME_SIZE },	    /* add $n, %rsp */
	{ "\x48\x89\xfb" },		    /* mov %rdi, %rbx */
	{ "\x48\x89", ANY_BYTE },	    /* another mov */
	{ "\x4c\x89\x7b\x38" },		    /* mov %r15, FIELD(%rbx) */
	{ "\x48\x89\x5c\x24", ANY_BYTE },   /* mov %rbx, n(%rsp) */
	{ "\x48\x8b\x5c\x24", ANY_BYTE },   /* mov n(%rsp), %rbx */
	{ "\x48\x8b\x03" },		    /* mov (%rbx), %rax */
	{ "\x48\x8b\x40\x28" },		    /* mov 0x28(%rax), %rax */
	{ "\x48\x8b\x40\x10" },		    /* mov 0x10(%rax), %rax */
	{ "\xff\x4b\x20\x48\x89\x43\x18" }, /* as 3.10 leaves a frame */
	{ "\x48\x8d\x0d", FUNCTION },	    /* lea f(%rip), %rcx */
	{ "\x48\x39\xc8" },		    /* cmp %rcx, %rax */
	{ "\x48\x01\xd0\xff\xe0" },	    /* add %rdx, %rax; jmp *%rax */
	{ "\x74", NEARBY },		    /* je */
	{ "\x75", NEARBY },		    /* jne */
	{ "\xeb", NEARBY },		    /* jmp */
	{ "\x0f\x84", FUNCTION },	    /* je */
	{ "\xe9", FUNCTION },		    /* jmp */
	{ "\xe8", FUNCTION },		    /* call */
	{ "\xff\x15", IMPORT },		    /* call *p(%rip) */
	{ "\xff\x25", IMPORT },		    /* jmp *p(%rip) */
	{ "\x0f\x05" },			    /* syscall */
};

struct program {
	struct fake_elf elf;
	size_t used;
	size_t spacing; /* of the functions */
	uint64_t starts[FUNCTIONS];
	struct binary *binary;
	struct decoder *decoder;
};

static void emit(struct program *program, const void *bytes, size_t size)
{
	size = MIN(size, FAKE_CODE_MAX - program->used);
	memcpy(program->elf.text + program->used, bytes, size);
	program->used += size;
}

static void emit_piece(struct program *program, const struct piece *piece, uint64_t number)
{
	const struct fake_elf *elf = &program->elf;
	uint64_t end;

	emit(program, piece->bytes, strlen(piece->bytes));
	end = fake_elf__address(elf, elf->text + program->used) + sizeof(uint32_t);
	if (piece->operand == NEARBY)
		number = number % 16 - 8;
	else if (piece->operand == FUNCTION)
		number = program->starts[number % FUNCTIONS] - end;
	else if (piece->operand == IMPORT)
		number = fake_elf__address(elf, elf->data) - end;
	if (piece->operand != NOTHING)
		emit(program, &number,
		     piece->operand == ANY_BYTE || piece->operand == NEARBY ? 1 : 4);
}

static void emit_function(struct program *program, struct input *input)
{
	const size_t start = program->used;

	for (size_t count = 1 + input__choice(input, PIECES_MAX); count; count--) {
		const uint8_t choice = input__byte(input);
		const bool repeated = choice >= PIECE_REPEATED;
		const struct piece *piece = &pieces[choice % (repeated ? 8 : ARRAY_SIZE(pieces))];
		const uint64_t number = piece->operand == NOTHING ? 0 : input__number(input);
		uint8_t raw[INSN_BYTES_MAX];

		if (choice >= PIECE_RAW) {
			input__fill(input, raw, 1 + choice % sizeof(raw));
			emit(program, raw, 1 + choice % sizeof(raw));
			continue;
		}
		for (int times = repeated ? input__byte(input) : 1; times; times--)
			emit_piece(program, piece, number);
	}
	program->used = MIN(program->used, start + program->spacing);
	fake_elf__add_function(&program->elf, program->elf.text + start, program->used - start);
	program->used = start + program->spacing;
}

/* A file may say that its code lies anywhere, even across the end of the address space. */
static void assemble(struct program *program, struct input *input)
{
	struct fake_elf *elf = &program->elf;
	const uint64_t text = input__rarely(input, 8) ? input__number(input) : 0x401000;

	fake_elf__init(elf, text - offsetof(struct fake_elf, text));
	program->used = 0;
	program->spacing = FAKE_CODE_MAX / FUNCTIONS >> (input__rarely(input, 8) ? 0 : 3);
	elf->segments[1].p_filesz = FUNCTIONS * program->spacing;
	for (size_t i = 0; i < FUNCTIONS; i++)
		program->starts[i] = text + i * program->spacing;
	for (size_t i = 0; i < FUNCTIONS; i++)
		emit_function(program, input);
	fake_elf__add_symbol(elf, "imported", STT_FUNC, elf->text + program->spacing, 0);
	elf->relocations[0] = (Elf64_Rela){ fake_elf__address(elf, elf->data),
					    ELF64_R_INFO(0, R_X86_64_GLOB_DAT) };
}

static void check_insn(const struct program *program, const struct insn *insn)
{
	require(insn->next > insn->address && insn->next - insn->address <= INSN_BYTES_MAX);
	require(binary__is_code(program->binary, insn->address));
	require(insn->probeable || !insn->emulated);
	require(insn->condition == CONDITION_ALWAYS || insn->flow == X86_BRANCH);
	require(condition__holds(insn->condition, 0) || insn->condition != CONDITION_ALWAYS);
}

static void check_pointer(uint64_t address, int reg, void *context)
{
	require(reg >= 0 && reg < X86_REGISTERS && reg != X86_RSP);
}

static void check_copy(uint64_t function, uint64_t copy, void *context)
{
	const struct program *program = context;

	require(function == program->starts[1]);
}

/* A breakpoint anywhere else would harm the target. */
static struct insn require_probeable(struct program *program, uint64_t address, enum hit_kind kind)
{
	struct insn insn;

	require(x86__decode(program->decoder, address, &insn) && insn.probeable);
	require(kind == (insn.emulated ? HIT_EMULATED : HIT_STEPPED));
	return insn;
}

static void check_site(struct program *program, const struct site *site)
{
	require_probeable(program, site->address, site->hit_kind);
	require(site->reg >= 0 && site->reg < X86_REGISTERS);
	require(!site->on_stack || site->reg == X86_RSP);
}

static void check_body(struct program *program, uint64_t start, struct input *input)
{
	const enum body_returns returns = (input__byte(input) + 1) % (BODY_RETURN_FORWARDED + 1);
	const enum place_keeping keeping = input__choice(input, PLACE_WITH_ARGUMENTS + 1);
	const uint64_t size = input__rarely(input, 4) ? input__number(input) : 0;
	struct body body;

	if (!body__analyse(&body, program->decoder, start, size, returns, keeping)) {
		require_probeable(program, body.entry.address, body.entry.hit_kind);
		require(body.entry.address >= start);
		require(!body.entry.stack_growth ||
			(!body.use_uretprobe && keeping == PLACE_ANYHOW));
		require(!body.use_uretprobe ||
			(returns == BODY_RETURN_IF_SAFE && !body.exits.count));
		array__for_each(exit, &body.exits) {
			const struct insn insn =
				require_probeable(program, exit->address, exit->hit_kind);
			const bool is_forwarded = returns == BODY_RETURN_FORWARDED &&
						  insn.flow == X86_BRANCH && !exit->tail_call;

			require(is_forwarded || exit->tail_call == (insn.flow != X86_RETURN));
		}
	}
	body__free(&body);
}

static void check_places(struct program *program, uint64_t start)
{
	const struct field_store store = place__find_store(program->decoder, start, FIELD);
	struct site site;

	if (place__with_register(program->decoder, start, X86_RDI, &site))
		check_site(program, &site);
	if (place__after_store(program->decoder, start, store, &site))
		check_site(program, &site);
	if (place__with_structure(program->decoder, start, store, &site))
		check_site(program, &site);
}

/* The functions play an interpreter's handlers. The rest of its opcodes have none. */
static void check_interpreter(struct program *program, int minor)
{
	static struct py_probes probes;
	const uint64_t *starts = program->starts;
	struct py_interpreter interpreter = { *py_layout__find(3, minor), .evaluate = starts[0],
					      .traceback_here = starts[1],
					      .code_dealloc = starts[2],
					      .generator_ends = { starts[3] } };
	struct execprof_error error;

	for (int opcode = 0; opcode < 256; opcode++) {
		const enum py_opcode_role role = interpreter.layout.probe.opcode_roles[opcode];

		interpreter.handlers[opcode] = role > PY_OP_OTHER ? starts[role % FUNCTIONS] : 0;
	}
	py_probes__place(&probes, &interpreter, program->binary, &error);
	for (int group = 0; group < PY_PROBE_GROUPS; group++) {
		for (size_t i = 0; i < probes.groups[group].count; i++) {
			const struct probe *probe = &probes.groups[group].items[i];

			require_probeable(program, probe->address, probe->cookie.py.hit_kind);
			require(probe->cookie.py.reg < X86_REGISTERS * sizeof(uint64_t));
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct program program;
	struct input input = { bytes, size };
	const int minor = input__rarely(&input, 4) ? 10 + (int)input__choice(&input, 6) : 0;
	const uint64_t *starts = program.starts;

	assemble(&program, &input);
	program.binary = binary__open(file__holding(&program.elf, sizeof(program.elf)), "code");
	if (!program.binary)
		return 0;
	program.decoder = decoder__new(program.binary);
	require(program.decoder);
	for (size_t i = 0; i < FUNCTIONS; i++) {
		check_body(&program, starts[i], &input);
		check_places(&program, starts[i]);
		for (struct insn insn = { .next = starts[i] };
		     insn.next - starts[i] < program.spacing &&
		     x86__decode(program.decoder, insn.next, &insn);)
			check_insn(&program, &insn);
	}
	flow__follows_store(program.decoder, starts[0] + input__number(&input));
	flow__reaches_call(program.decoder, starts[0], starts[1]);
	flow__for_each_chain(program.decoder, starts[0], (int[]){ 0, 0x28, 0x10 }, 3, check_pointer,
			     NULL);
	flow__for_each_store_pair(program.decoder, starts[0], 0x18, 0x20, check_pointer, NULL);
	flow__for_each_copy(program.decoder, starts + 1, 1, check_copy, &program);
	if (minor)
		check_interpreter(&program, minor);
	decoder__free(program.decoder);
	binary__put(program.binary);
	return 0;
}
