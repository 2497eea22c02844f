/* How long each kind of operation takes on the GPU, in each scenario of estimator.h. */
#pragma once

#include "base/map.h"
#include "runtimes/cuda/call.h"
#include "runtimes/cuda/scenarios.h"

/*
 * Costs form a tree: the device, its functions, each function's sizes, and the uses of each size. A
 * use is a row and the operation just before, which tells apart matrix products of one grid and
 * different depths. An operation belongs to a leaf, and takes the product of the factors on the way
 * there. So what is learnt of one kernel carries over to those that are like it.
 */
struct cost {
	struct cost *parent;
	float log[SCENARIOS];	   /* of its factor */
	float variance[SCENARIOS]; /* of that logarithm */
	float guess_ns;		   /* of a size */
	uint64_t quickest_call_ns; /* of a function, on the host; 0 until a call has returned */

	/* In the fit that is under way. */
	double share; /* of the weighted time */
	double moved; /* how far the steps have taken its logarithm */
	struct leaf {
		struct cost *next;
		size_t count;
		double ns;
		double weight;	 /* of its operations, for the next step */
		size_t critical; /* those of them with no idle time after them */
	} leaf;
};

/* A zeroed one knows no operation. */
struct cost_tree {
	struct map all;
	uint64_t previous; /* stands for the function and size of the latest operation */
	unsigned short seed[3];
};

/* The leaves of some operations, while one scenario is made to agree with a clock reading. */
struct fit {
	int scenario;
	struct cost *leaves;
	size_t count;	 /* of the operations */
	double begin_ns; /* their sum before any step */
};

/* The leaf of the call's operation, or NULL when out of memory. */
struct cost *cost_tree__find(struct cost_tree *costs, const struct gpu_call *call);
void cost_tree__free(struct cost_tree *costs);

static inline struct cost *cost__function(const struct cost *leaf)
{
	return leaf->parent->parent;
}

/* Counts an operation. After the last one, fit__begin() gives each leaf its ns. */
void fit__add(struct fit *fit, struct cost *cost);
void fit__begin(struct fit *fit);
/*
 * Changes the costs so that the critical operations take about `ns` more, or less. The leaves must
 * have been weighed since the last step.
 */
void fit__step(struct fit *fit, double ns);
/* A step that multiplies all of the costs. */
void fit__scale(struct fit *fit, double times);
/* Keeps what the steps have shown. `measured`: the reading was more than an upper limit. */
void fit__end(struct fit *fit, bool measured);
/* Keeps nothing, and leaves the fit empty. */
void fit__discard(struct fit *fit);
