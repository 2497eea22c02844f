/* News of the descendants of some processes, as they fork and exec. See bpf/births.bpf.c. */
#pragma once

#include "bpf/births.h"
#include "target/process.h"

typedef void births_fn(const struct birth *birth, void *context);

struct births *births__open(births_fn *on_birth, void *context, struct execprof_error *error);
/* Adds a process that is not yet a descendant, and describes it. */
int births__adopt(struct births *births, const struct process *process, struct birth *birth,
		  struct execprof_error *error);
/* The time of the process's latest birth, or 0 if it is no descendant. Any thread may ask. */
uint64_t births__image(const struct births *births, const struct process *process);
/* Readable while there is news. */
int births__fd(const struct births *births);
void births__drain(struct births *births);
/* How many there was no room to tell of. */
uint64_t births__lost(const struct births *births);
void births__close(struct births *births);
