/*
 * CUDA as a runtime: which of its libraries are probed, and how their hits become calls.
 *
 * CUDA comes in two layers. The driver, libcuda, sees every call, whichever copy of cudart or other
 * library makes it. But the driver is loaded only at the first call, so until then cudart is probed
 * instead, be it shared or static. Once the driver's probes are in, hits in cudart are ignored, and
 * its probes are removed as soon as no call that began there is still open.
 */
#pragma once

#include "native/native.h"
#include "runtimes/cuda/attribution.h"

extern const struct runtime_ops cuda_runtime;

struct cuda_libraries {
	bool has_driver;	       /* it is mapped, or linked to the program */
	struct binary *driver;	       /* that one, or the one that is expected; or NULL */
	char files[SNAPSHOT_TEXT_MAX]; /* the paths of all files with entry points */
};

const struct cuda_libraries *cuda__libraries(const struct native *native);
/* Announces the driver that the process would get, so that its first call is seen. */
void cuda__expect_driver(struct native *native, struct modules *modules, struct binary *driver);
struct attribution *cuda__attribution(struct native *native);
