/* Prints the py_layout of the CPython whose headers it was compiled against. */
#define Py_BUILD_CORE
#define NEED_OPCODE_TABLES
#include <Python.h>
#include <opcode.h>
#include <internal/pycore_code.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_opcode.h>
#include <internal/pycore_runtime.h>

#include "cpython/layout.h"

#if PY_MINOR_VERSION == 11
#define FRAME_FUNCTION f_func
#define MANAGED_VALUES_BEFORE (4 * sizeof(PyObject *))
#else
#define FRAME_FUNCTION f_funcobj
#define MANAGED_VALUES_BEFORE (3 * sizeof(PyObject *))
_Static_assert(PY_FRAME_OF_C_STACK == FRAME_OWNED_BY_CSTACK, "frame owner");
#endif
#define MANAGED_DICT_BEFORE (3 * sizeof(PyObject *))

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
SAME(PY_CO_OPTIMIZED, CO_OPTIMIZED);
SAME(PY_CO_VARARGS, CO_VARARGS);
SAME(PY_CO_RESUMABLE, CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
SAME(PY_LOCAL_CELL, CO_FAST_CELL);
SAME(PY_KEYS_GENERAL, DICT_KEYS_GENERAL);
SAME(PY_KEYS_UNICODE, DICT_KEYS_UNICODE);
SAME(PY_GENERATIONS, NUM_GENERATIONS);
SAME(PY_TYPE_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
SAME(PY_TYPE_TUPLE, Py_TPFLAGS_TUPLE_SUBCLASS);
SAME(PY_TYPE_STR, Py_TPFLAGS_UNICODE_SUBCLASS);
SAME(PY_TYPE_DICT, Py_TPFLAGS_DICT_SUBCLASS);
SAME(PY_TYPE_TYPE, Py_TPFLAGS_TYPE_SUBCLASS);

static const enum py_opcode_role roles[256] = {
	[CACHE] = PY_OP_OTHER,	       [RESUME] = PY_OP_RESUME,	   [RETURN_VALUE] = PY_OP_RETURN,
	[YIELD_VALUE] = PY_OP_YIELD,   [RERAISE] = PY_OP_RERAISE,  [RAISE_VARARGS] = PY_OP_RAISE,
#if PY_MINOR_VERSION == 11
	[RESUME_QUICK] = PY_OP_RESUME, [DO_TRACING] = PY_OP_OTHER,
#else
	[RETURN_CONST] = PY_OP_RETURN,
	[INSTRUMENTED_RESUME] = PY_OP_RESUME,
	[INSTRUMENTED_RETURN_VALUE] = PY_OP_RETURN,
	[INSTRUMENTED_RETURN_CONST] = PY_OP_RETURN,
	[INSTRUMENTED_YIELD_VALUE] = PY_OP_YIELD,
	[INSTRUMENTED_INSTRUCTION] = PY_OP_DISGUISE,
	[INSTRUMENTED_LINE] = PY_OP_DISGUISE,
#endif
};

static bool str_bits_agree(void)
{
	const PyASCIIObject str = { .state = { .compact = 1, .ascii = 1 } };

	return *(const unsigned char *)&str.state == (PY_STR_COMPACT | PY_STR_ASCII);
}

int main(void)
{
	if (!str_bits_agree()) {
		fputs("the state bits of str have moved\n", stderr);
		return 1;
	}
	printf("/* CPython 3.%d, from generate.c. */\n{\n", PY_MINOR_VERSION);
	printf("\t.minor = %d,\n", PY_MINOR_VERSION);
#define X(name, expression) printf("\t.%s = %zu,\n", #name, expression);
	PY_READER_OFFSETS(X)
#undef X
#define X(name, expression) printf("\t.probe.%s = %zu,\n", #name, expression);
	PY_PROBE_OFFSETS(X)
#undef X
	printf("\t.probe.opcode_roles = {");
	for (int opcode = 0; opcode < 256; opcode++) {
		int role = roles[opcode];

		if (role == PY_OP_UNUSED && _PyOpcode_Deopt[opcode])
			role = PY_OP_OTHER;
		printf("%s%d,", opcode % 16 ? " " : "\n\t\t", role);
	}
	printf("\n\t},\n},\n");
	return 0;
}
