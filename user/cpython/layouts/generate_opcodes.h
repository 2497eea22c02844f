/* The part of generate.c for the opcodes of 3.11 and later. */
#pragma once

/* clang-format off */
static const enum py_opcode_role roles[256] = {
	[CACHE] = PY_OP_OTHER,
	[RESUME] = PY_OP_RESUME,
	[RETURN_VALUE] = PY_OP_RETURN,
	[YIELD_VALUE] = PY_OP_YIELD,
	[RERAISE] = PY_OP_RERAISE,
	[RAISE_VARARGS] = PY_OP_RAISE,
	[STORE_NAME] = PY_OP_BIND,
#if MINOR == 11
	[DO_TRACING] = PY_OP_OTHER,
#else
	[INSTRUMENTED_INSTRUCTION] = PY_OP_DISGUISE,
	[INSTRUMENTED_LINE] = PY_OP_DISGUISE,
#endif
#ifdef RETURN_CONST
	[RETURN_CONST] = PY_OP_RETURN,
#endif
#if MINOR >= 13
	[ENTER_EXECUTOR] = PY_OP_JIT,
#endif
};

static const enum py_operand operands[256] = {
	[EXTENDED_ARG] = PY_ARG_EXTENDED,
	[LOAD_GLOBAL] = PY_ARG_GLOBAL_AND_FLAG,
	[JUMP_BACKWARD] = PY_ARG_BACKWARD,
#if MINOR == 11
	[LOAD_ATTR] = PY_ARG_ATTRIBUTE,
	[LOAD_METHOD] = PY_ARG_ATTRIBUTE,
	[POP_JUMP_BACKWARD_IF_FALSE] = PY_ARG_BACKWARD,
	[POP_JUMP_BACKWARD_IF_TRUE] = PY_ARG_BACKWARD,
	[POP_JUMP_BACKWARD_IF_NONE] = PY_ARG_BACKWARD,
	[POP_JUMP_BACKWARD_IF_NOT_NONE] = PY_ARG_BACKWARD,
#else
	[LOAD_ATTR] = PY_ARG_ATTRIBUTE_AND_FLAG,
	[LOAD_SUPER_ATTR] = PY_ARG_OPAQUE,
#endif
#if MINOR >= 13
	[ENTER_EXECUTOR] = PY_ARG_OPAQUE,
#endif
};

/* What a profiler's instrumented opcodes were before. */
static const int originals[256] = {
#if MINOR >= 12
	[INSTRUMENTED_RESUME] = RESUME,
	[INSTRUMENTED_RETURN_VALUE] = RETURN_VALUE,
	[INSTRUMENTED_YIELD_VALUE] = YIELD_VALUE,
	[INSTRUMENTED_CALL] = CALL,
	[INSTRUMENTED_CALL_FUNCTION_EX] = CALL_FUNCTION_EX,
#endif
#if MINOR >= 13
	[INSTRUMENTED_CALL_KW] = CALL_KW,
#endif
#ifdef RETURN_CONST
	[INSTRUMENTED_RETURN_CONST] = RETURN_CONST,
#endif
	[CACHE] = CACHE,
};
/* clang-format on */

static int plain_form(int opcode)
{
	return originals[opcode] ? originals[opcode] : _PyOpcode_Deopt[opcode];
}

static int role_of(int opcode)
{
	const int plain = plain_form(opcode);

#if MINOR >= 13
	if (!_PyOpcode_OpName[opcode])
		return PY_OP_UNUSED;
#else
	if (!plain && !roles[opcode])
		return PY_OP_UNUSED;
#endif
	return roles[opcode] ? roles[opcode] : roles[plain] ? roles[plain] : PY_OP_OTHER;
}

static int entry_of(int opcode)
{
	const int plain = plain_form(opcode);

#if MINOR >= 12
	if (plain >= MIN_INSTRUMENTED_OPCODE)
		return PY_ARG_OPAQUE;
#endif
	if (role_of(opcode) == PY_OP_UNUSED)
		return PY_ARG_OPAQUE;
	return PY_OPCODE(operands[plain], _PyOpcode_Caches[plain]);
}

static void print_table(const char *member, int (*value_of)(int opcode))
{
	printf("\t.%s = {", member);
	for (int opcode = 0; opcode < 256; opcode++)
		printf("%s%d,", opcode % 16 ? " " : "\n\t\t", value_of(opcode));
	printf("\n\t},\n");
}

static void print_opcodes(void)
{
	print_table("probe.opcode_roles", role_of);
	print_table("opcodes", entry_of);
}
