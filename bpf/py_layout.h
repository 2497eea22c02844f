/* What the BPF programs know of CPython. user/cpython/layouts/generate.c fills it in. */
#pragma once

#include <linux/types.h>

/* Constants that hold in every version that has them; the generator asserts it. */
#define PY_CO_OPTIMIZED 0x01 /* a function, as opposed to a module or a class body */
#define PY_CO_VARARGS 0x04
#define PY_CO_VARKEYWORDS 0x08
#define PY_CO_ASYNC_GENERATOR 0x200
#define PY_CO_AWAITS 0x280    /* a coroutine or an asynchronous generator */
#define PY_CO_RESUMABLE 0x2a0 /* a generator, a coroutine or an asynchronous generator */
#define PY_TYPE_INLINE_VALUES (1UL << 2)
#define PY_TYPE_MANAGED_DICT (1UL << 4)
#define PY_TYPE_INT (1UL << 24)
#define PY_TYPE_LIST (1UL << 25)
#define PY_TYPE_TUPLE (1UL << 26)
#define PY_TYPE_BYTES (1UL << 27)
#define PY_TYPE_STR (1UL << 28)
#define PY_TYPE_DICT (1UL << 29)
#define PY_TYPE_TYPE (1UL << 31)
#define PY_LOCAL_CELL 0x40
#define PY_KEYS_GENERAL 0
#define PY_STR_STATE(layout, bits) ((__u8)((bits) >> (layout)->str_state_shift))
#define PY_STR_COMPACT 0x20
#define PY_STR_ASCII 0x40
#define PY_STR_WIDTH(state) ((state) >> 2 & 7) /* of a character */
#define PY_FRAME_OF_THREAD 0 /* the owner of a frame that lies on its thread's data stack */
#define PY_FRAME_SUSPENDED (-1)
#define PY_CELLS_MAX 64 /* of 3.10, as far as we look for the first argument among them */

/* From 3.14, the low bits of a frame's references are flags. */
#define PY_UNTAG(reference) ((reference) & ~7ULL)

/* Whether a free-threaded build's count of other threads' references, less its flags, is not 0. */
#define PY_IS_SHARED(references) ((references) >> 2 != 0)

/* Tells a code object from a later one at its address: a hash of its name, file and line. */
#define PY_CODE_STAMP(name, file, line) ((__u32)((name) + 31 * (file) + (line)))

/*
 * A closure's address is soon reused by another with the same code. What tells them apart is the
 * function that each wraps: follow the first function or method among its first cells, so many
 * times at most.
 */
#define PY_CLOSURE_DEPTH 4
#define PY_CLOSURE_CELLS 4

/* The index of a dict's keys on 3.10: each entry is as narrow as their number allows. */
#define PY_INDEX_BYTES(size) ((size) * ((size) <= 0xff ? 1 : (size) <= 0xffff ? 2 : 4))

/* What an opcode means for the life of a frame. */
enum py_opcode_role {
	PY_OP_UNUSED,
	PY_OP_OTHER,
	PY_OP_RESUME,
	PY_OP_RETURN,
	PY_OP_YIELD,
	PY_OP_RERAISE,
	PY_OP_RAISE,	/* re-raises when its argument is 0, and else goes through the traceback */
	PY_OP_DISGUISE, /* sys.monitoring wrote it over another opcode, whose handler then runs */
	PY_OP_JIT,	/* enters compiled code, which runs no handlers */
	PY_OP_BIND,	/* binds a name in a module or a class body, and never in a function */
};

/* Offsets in bytes, unless it says otherwise. What a version lacks is 0. */
struct py_probe_layout {
	__u16 minor; /* of Python 3 */
	__u16 object_type, object_size, type_version, type_call;
	__u16 bytes_data, tuple_items, cell_value, str_state, str_length, str_ascii_data,
		str_wide_data;
	__u16 type_flags, type_basicsize, type_dict, type_dictoffset, type_shared_keys;
	__u16 descriptor_member, member_offset, list_items;
	__u16 dict_keys, dict_values, keys_indices, keys_entries_used;
	__u16 function_code, function_globals, function_name, function_qualname, function_closure;
	__u16 code_flags, code_argcount, code_kwonlyargcount, code_name, code_file, code_first_line;
	__u16 code_names;
	__u16 frame_code, frame_previous, frame_globals, frame_instruction, frame_locals;
	__u16 thread_frame;

	/* 3.10, where a frame is an object on the heap, and frame_instruction holds an index. */
	__u16 keys_size, code_nlocals, code_cells, code_cell_arguments;
	__u16 frame_state, frame_generator, generator_name, generator_qualname;

	/* From 3.11. */
	__u16 keys_log2_index_bytes, keys_kind;
	__u16 code_local_kinds, code_qualname, code_handlers, code_bytecode;
	__u16 code_nlocalsplus, code_stacksize;
	__u16 frame_function, frame_namespace, frame_owner, frameobject_frame, generator_frame;
	__u16 thread_stack_top; /* the word before it is the chunk that it lies in */
	__u16 thread_cframe;	/* up to 3.12, thread_frame is in what this points to */

	/*
	 * An instance's attributes are in a dict, or in a bare array of values that goes with its
	 * type's keys. The two pointers lie managed_dict and managed_values bytes before the
	 * object. Where they share a word, it holds the address of the values less 1. From 3.13 the
	 * values follow the object instead, and have a head.
	 */
	__u16 managed_dict, managed_values, values_capacity, values_valid, values_items;

	/*
	 * Free-threaded builds. An object counts its own thread's references, and apart from them
	 * all others. A code object has an array of copies of its bytecode, one for each thread.
	 */
	__u16 object_references, object_shared_references;
	__u16 code_copies, frame_copy;
	__u16 str_state_shift; /* in bits */

	/* Arguments of the instruction that a generator rests at. */
	__u8 close_mask, close_value; /* from 3.12, close() does not run it when these match */
	__u8 resume_before_generator; /* from 3.15, a RESUME that comes before it is made */
	__u8 opcode_roles[256];
};
